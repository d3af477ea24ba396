"""From rejected images to named phenotypes: the queue, labelling, and what explains an image."""
