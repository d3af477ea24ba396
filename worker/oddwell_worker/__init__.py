"""The processes that do queued work."""
