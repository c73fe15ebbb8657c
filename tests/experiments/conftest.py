import numpy as np
import pytest
from pymatgen.core import Lattice, Structure

from experiments.common.data import Dataset
from experiments.common.run import start


@pytest.fixture
def run(tmp_path):
    return start(None, ["--quick", "--cache", str(tmp_path / "cache")])


@pytest.fixture
def salts():
    """Forty two-site crystals whose target is a smooth function of the lattice constant."""
    constants = np.linspace(3, 5, 40)
    structures = [Structure(Lattice.cubic(a), ["Cs", "Cl"], [[0, 0, 0], [0.5, 0.5, 0.5]]) for a in constants]
    return Dataset(structures, 1 / constants, 30)
