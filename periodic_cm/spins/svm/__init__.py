"""Support vector machines whose decision function is an order parameter."""
