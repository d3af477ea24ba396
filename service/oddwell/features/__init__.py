"""The CNN backbone, its runtimes and the pooling of tiles."""
