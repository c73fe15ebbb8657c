"""Cutting rows into blocks, which keeps temporary arrays small."""


def blocks(count: int, step: int) -> list[slice]:
    """Split ``count`` rows into runs of ``step`` rows, or of one row if that is 0. The last may be shorter."""
    step = max(1, step)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def blocks_holding(count: int, width: int, values: int = 2**20) -> list[slice]:
    """Split ``count`` rows of ``width`` values each into runs of about ``values`` values."""
    return blocks(count, values // max(1, width))
