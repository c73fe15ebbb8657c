"""The contents of model files."""
