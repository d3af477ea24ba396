"""Each feature, timed through each door that offers it."""
