"""Monte Carlo samplers of spin models."""
