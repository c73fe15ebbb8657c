"""Batches from objects, dictionaries and flat arrays."""

import numpy as np
import pytest
from ase.build import fcc111, nanotube
from pymatgen.core import Lattice, Molecule, Structure
from pymatgen.io.ase import AseAtomsAdaptor

from periodic_cm.geometry.batch import Batch
from periodic_cm.geometry.objects import read_batch
from periodic_cm.geometry.validation import VACUUM, make_batch

SALT = Structure(Lattice.cubic(4.1), ["Cs", "Cl"], [[0, 0, 0], [0.5, 0.5, 0.5]])
ALLOY = Structure(Lattice.cubic(2.9), ["Al", {"Fe": 0.5, "Ni": 0.5}], [[0, 0, 0], [0.5, 0.5, 0.5]])
GAS = Molecule(["H", "F"], [[0, 0, 0], [0, 0, 0.92]])
MIXED = [SALT, None, ALLOY, GAS]


def assert_same(one, other):
    for left, right in zip(one.arrays, other.arrays, strict=True):
        np.testing.assert_allclose(left, right, atol=1e-12)
        assert left.dtype == right.dtype
    assert (one.mixtures, one.errors) == (other.mixtures, other.errors)


@pytest.mark.parametrize("rows", [[], [2], [3, 2, 1, 2, 0], [-1], [True, False, True, False]])
def test_taking_rows_equals_reading_them(rows):
    chosen = [MIXED[row] for row in np.arange(4)[rows]]
    assert_same(read_batch(MIXED, "average").take(rows), read_batch(chosen, "average"))


def test_joining_batches_equals_reading_all():
    parts = [read_batch(entries, "average") for entries in (MIXED, [], MIXED[::-1])]
    assert_same(Batch.concatenate(parts), read_batch(MIXED + MIXED[::-1], "average"))
    assert_same(Batch.concatenate([]), read_batch([]))


def test_a_batch_gets_the_same_policies_as_objects_and_is_not_changed():
    batch = read_batch(MIXED, "average")
    strict = read_batch(batch, need_lattice=True)
    assert_same(strict, read_batch(MIXED, need_lattice=True))
    assert sorted(strict.errors) == [1, 2, 3]
    assert list(batch.errors) == [1]


def test_dictionaries_are_read_as_their_structures():
    entries = [SALT, ALLOY, GAS]
    assert_same(read_batch([entry.as_dict() for entry in entries], "average"), read_batch(entries, "average"))
    assert "as_dict" in read_batch([{"a": 1}]).errors[0]


def test_flat_arrays_are_validated():
    lattices, points = [SALT.lattice.matrix, np.zeros((3, 3))], [*SALT.frac_coords, *GAS.cart_coords]
    batch = make_batch(lattices, [0, 2, 4], points, [55, 17, 1, 9], fractional=[True, False])
    assert_same(batch, read_batch([SALT, GAS]))
    assert "overlap" in make_batch(np.zeros((3, 3)), [0, 2], np.zeros((2, 3)), [1, 1]).errors[0]
    with pytest.raises(ValueError, match="offsets"):
        make_batch(lattices, [0, 2, 5], points, [55, 17, 1, 9])


def test_a_slab_with_ample_vacuum_keeps_its_cell():
    slab = fcc111("Cu", (1, 1, 3), vacuum=10)
    periodic = slab.copy()
    periodic.pbc = True
    assert_same(read_batch([slab, AseAtomsAdaptor.get_structure(slab)]), read_batch([periodic] * 2))


@pytest.mark.parametrize("atoms", [fcc111("Cu", (1, 1, 3)), fcc111("Cu", (1, 1, 3), vacuum=0.01), nanotube(4, 0)])
def test_open_axes_get_vacuum(atoms):
    batch = read_batch([atoms])
    assert not batch.errors
    np.testing.assert_array_equal(batch.lattices[0][atoms.pbc], atoms.cell[atoms.pbc])
    for vector in batch.lattices[0][~atoms.pbc]:
        assert np.linalg.norm(atoms.positions[:, None] + vector - atoms.positions, axis=2).min() > VACUUM - 1e-9
