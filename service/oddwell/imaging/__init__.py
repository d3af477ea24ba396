"""Reading, scaling and tiling images, and judging their quality."""
