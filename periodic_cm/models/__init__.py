"""Kernels, the two regressors, and model files."""
