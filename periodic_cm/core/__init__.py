"""What every layer needs: compiling, threads, option checks, row errors and limits."""
