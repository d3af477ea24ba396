"""From decisions and features to answers about plates, compounds and new phenotypes."""
