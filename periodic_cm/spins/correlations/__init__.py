"""Translation-averaged products of spins."""
