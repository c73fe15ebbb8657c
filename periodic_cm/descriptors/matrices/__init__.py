"""The four matrices, the order of their sites, and their flattening into vectors."""
