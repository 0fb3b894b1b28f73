"""Image files and their grids, for both halves of the workflow."""
