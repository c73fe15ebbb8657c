"""The limits on a structure, all far outside real use. They hold for files and objects alike."""

MAX_SITES = 1_000_000  # in any structure, before it is reduced to its primitive cell
MAX_ENVIRONMENT_SITES = 100_000  # in a structure whose site features are computed
MAX_MATRIX_SITES = 10_000  # in a cell that a matrix describes

# In Å.
MIN_DISTANCE = 0.1
MAX_CELL_EDGE = 1e5
MAX_COORDINATE = 1e7

TOO_MANY_SITES = f"it has more than {MAX_SITES:,} sites, the limit. Use a smaller cell."
