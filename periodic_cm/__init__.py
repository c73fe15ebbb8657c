"""Crystal featurizers and kernel models for matminer and scikit-learn."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names load on first use: importing matminer takes seconds, which `periodic-cm --help` must not pay.
_HOMES = {
    "CoulombMatrix": ".featurizers.coulomb",
    "CrystalRegressor": ".models.crystal.regressor",
    "EnvironmentFingerprint": ".featurizers.environment",
    "EwaldSumMatrix": ".featurizers.ewald",
    "ExtendedCoulombMatrix": ".featurizers.extended",
    "KRR": ".models.krr.estimator",
    "SineMatrix": ".featurizers.sine",
    "StructureError": ".core.errors",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from .core.errors import StructureError as StructureError
    from .featurizers.coulomb import CoulombMatrix as CoulombMatrix
    from .featurizers.environment import EnvironmentFingerprint as EnvironmentFingerprint
    from .featurizers.ewald import EwaldSumMatrix as EwaldSumMatrix
    from .featurizers.extended import ExtendedCoulombMatrix as ExtendedCoulombMatrix
    from .featurizers.sine import SineMatrix as SineMatrix
    from .models.crystal.regressor import CrystalRegressor as CrystalRegressor
    from .models.krr.estimator import KRR as KRR


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
