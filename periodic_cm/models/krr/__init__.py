"""Kernel ridge regression on any table of features."""
