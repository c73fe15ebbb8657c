"""Paper figures, comparisons and benchmarks. Run each as ``python -m experiments.NAME``."""
