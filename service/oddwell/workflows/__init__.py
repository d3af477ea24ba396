"""One module a use case, shared by every entry point."""
