"""Limits on memory, and the blocks that keep temporary arrays small."""


def check_memory(n_bytes: float, max_gb: float, what: str, way_out: str) -> None:
    if n_bytes > max_gb * 1e9:
        raise ValueError(f"{what} would take {n_bytes / 1e9:.3g} GB of memory; the limit is {max_gb:g} GB. {way_out}")


def blocks(count: int, width: int, size: int = 2**20) -> list[slice]:
    """Split ``count`` rows of ``width`` items into runs of about ``size`` items."""
    step = max(1, size // max(1, width))
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]
