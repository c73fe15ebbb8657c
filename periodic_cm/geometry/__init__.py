"""A batch of cells as flat arrays: reading, validation, cell reduction and neighbours."""
