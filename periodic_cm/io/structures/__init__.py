"""Structure files, one module for each format."""
