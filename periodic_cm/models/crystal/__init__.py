"""Estimators that learn from structures, site by site."""
