"""The limit on memory."""


def check_memory(n_bytes: float, max_gb: float, what: str, way_out: str) -> None:
    if n_bytes > max_gb * 1e9:
        raise ValueError(f"{what} would take {n_bytes / 1e9:.3g} GB of memory; the limit is {max_gb:g} GB. {way_out}")
