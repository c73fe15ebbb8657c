"""The public names all load, and only when they are used."""

import subprocess
import sys

import pytest

import periodic_cm
from periodic_cm import spins, workflows
from periodic_cm.featurizers.registry import STRUCTURE_FEATURIZERS, featurizer_class


@pytest.mark.parametrize("package", [periodic_cm, spins, workflows])
def test_every_public_name_loads(package):
    assert [getattr(package, name).__name__ for name in package.__all__] == package.__all__ != []


def test_the_registry_names_the_public_classes():
    for short, name in STRUCTURE_FEATURIZERS.items():
        assert featurizer_class(short) is featurizer_class(name) is getattr(periodic_cm, name)
    with pytest.raises(ValueError, match="one of sine, ewald"):
        featurizer_class("matrix")


def test_nothing_slow_is_imported_early():
    program = (
        "import sys, periodic_cm.featurizers.registry, periodic_cm.spins, periodic_cm.workflows, periodic_cm.cli; "
    )
    program += "sys.exit(any(name in sys.modules for name in ('matminer', 'numba', 'pymatgen')))"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
