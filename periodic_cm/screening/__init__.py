"""Candidates by substitution, their duplicates, and the convex hull of formation energies."""
