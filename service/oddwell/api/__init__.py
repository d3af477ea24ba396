"""The HTTP API, for a LIMS or any other program on the network."""
