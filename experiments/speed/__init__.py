"""Speed beside the fastest peer. Each section is a module with ``run(quick) -> Iterator[Row]``."""
