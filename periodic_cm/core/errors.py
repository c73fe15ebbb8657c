"""The error for a structure that cannot be used."""


class StructureError(ValueError):
    """A structure cannot be featurized. The message names the row, the cause and the way out."""
