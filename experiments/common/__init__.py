"""What every experiment shares: arguments, the cache, output files and the plot style."""
