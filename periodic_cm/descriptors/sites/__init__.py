"""What surrounds each site: its features and its bonds."""
