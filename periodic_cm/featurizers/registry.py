"""The one list of featurizers. Reading it imports none of them, because matminer takes seconds to import."""

from importlib import import_module
from typing import Any

# Each short name, which is also the module's, with its class.
STRUCTURE_FEATURIZERS = {
    "sine": "SineMatrix",
    "ewald": "EwaldSumMatrix",
    "extended": "ExtendedCoulombMatrix",
    "coulomb": "CoulombMatrix",
    "environment": "EnvironmentFingerprint",
}
SITE_FEATURIZERS = {"site": "SiteEnvironment"}


def featurizer_class(name: str) -> Any:
    """Import the structure featurizer that has this short name or class name."""
    for module, class_name in STRUCTURE_FEATURIZERS.items():
        if name in (module, class_name):
            return getattr(import_module(f".{module}", __package__), class_name)
    raise ValueError(f"the representation must be one of {', '.join(STRUCTURE_FEATURIZERS)}, not {name!r}")
