"""Order parameters from support vector machines, after Ponte and Melko, Phys. Rev. B 96, 205146 (2017)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .binder import binder_crossing, binder_cumulants
from .sampling.samplers import sample_conserved, sample_gauge, sample_ising
from .svm.svc import OrderParameterSVC

if TYPE_CHECKING:
    from .alloys import AlloySpins, spins_from_alloy
    from .correlations.featurizer import SpinCorrelations

__all__ = [
    "AlloySpins",
    "OrderParameterSVC",
    "SpinCorrelations",
    "binder_crossing",
    "binder_cumulants",
    "sample_conserved",
    "sample_gauge",
    "sample_ising",
    "spins_from_alloy",
]

# These load on first use, because matminer and pymatgen take seconds to import.
_HOMES = {"AlloySpins": ".alloys", "spins_from_alloy": ".alloys", "SpinCorrelations": ".correlations.featurizer"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
