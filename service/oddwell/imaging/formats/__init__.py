"""One reader a file format. Each opens a single file or folder, and follows no reference."""
