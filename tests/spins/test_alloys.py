import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymatgen.core import Lattice, Structure
from sklearn.pipeline import make_pipeline

from periodic_cm.spins import AlloySpins, OrderParameterSVC, spins_from_alloy

from . import naive

FCC = [[0, 0, 0], [0, 0.5, 0.5], [0.5, 0, 0.5], [0.5, 0.5, 0]]
PARENTS = {
    "simple cubic": (Lattice.cubic(2.6), [[0, 0, 0]]),
    "primitive fcc": (Lattice(3.8 * np.array(FCC[1:])), [[0, 0, 0]]),
    "bcc": (Lattice.cubic(3), [[0, 0, 0], [0.5, 0.5, 0.5]]),
    "fcc": (Lattice.cubic(3.8), FCC),
    "hcp": (Lattice.hexagonal(2.7, 4.4), [[1 / 3, 2 / 3, 0.25], [2 / 3, 1 / 3, 0.75]]),
}


def alloy(parent, spins):
    """Au at +1 and Cu at −1, from an array of sublattices × cells."""
    lattice, offsets = PARENTS[parent]
    repeats = np.array(spins.shape[1:])
    fractions = [(np.add(offsets[site[0]], site[1:])) / repeats for site in np.ndindex(spins.shape)]
    return Structure(lattice.matrix * repeats[:, None], np.where(spins.ravel() > 0, "Au", "Cu").tolist(), fractions)


def disturbed(structure, rng, noise=0.04):
    """The same alloy after a relaxation, with its sites in another order."""
    order = rng.permutation(len(structure))
    positions = 1.02 * (structure.cart_coords + rng.normal(0, noise, (len(structure), 3)))
    species = [structure[index].specie for index in order]
    return Structure(1.02 * structure.lattice.matrix, species, positions[order], coords_are_cartesian=True)


@pytest.mark.parametrize("parent", PARENTS)
@given(repeats=st.sampled_from([(2, 2, 2), (3, 4, 2), (4, 4, 1), (6, 3, 3)]), seed=st.integers(0, 99))
def test_the_spins_come_back(parent, repeats, seed):
    spins = naive.random_spins(1, (len(PARENTS[parent][1]), *repeats), seed)[0]
    spins.flat[:2] = 1, -1
    found = spins_from_alloy(disturbed(alloy(parent, spins), np.random.default_rng(seed)))
    np.testing.assert_array_equal(found, spins if len(spins) > 1 else spins[0])


def test_pymatgen_supercells_and_ase_atoms():
    cu3au = Structure(Lattice.cubic(3.75), ["Au", "Cu", "Cu", "Cu"], FCC) * (3, 2, 2)
    for crystal in (cu3au, cu3au.to_ase_atoms()):
        spins = spins_from_alloy(crystal)
        assert (spins.shape, spins.dtype) == ((4, 3, 2, 2), np.int8)
        assert spins.mean((1, 2, 3)).tolist() == [1, -1, -1, -1]
    np.testing.assert_array_equal(spins_from_alloy(cu3au, ("Cu", "Au")), -spins)


def test_a_moved_origin_only_translates_the_spins():
    spins = naive.random_spins(1, (1, 3, 4, 5))[0]
    moved = alloy("simple cubic", spins)
    moved.translate_sites(range(60), [0.45, 0.1, 0.73])
    found = spins_from_alloy([alloy("simple cubic", spins), moved])[1]
    assert any((np.roll(found, shift, (0, 1, 2)) == spins[0]).all() for shift in np.ndindex(3, 4, 5))


def test_other_elements_are_ignored_once_the_two_are_named():
    oxide = Structure(Lattice(4.2 * np.array(FCC[1:])), ["Mg", "O"], [[0, 0, 0], [0.5, 0.5, 0.5]]) * 3
    oxide[0] = "Ni"
    assert spins_from_alloy(oxide, ("Ni", "Mg")).sum() == 1 - 26
    with pytest.raises(ValueError, match="hold Ni, Mg, O"):
        spins_from_alloy(oxide)


def test_a_pipeline_finds_the_order_of_brass():
    rng, y = np.random.default_rng(0), np.arange(40) % 2 == 0
    spins = naive.random_spins(40, (2, 3, 3, 3))
    spins[y] = np.where(rng.random(spins[y].shape) < 0.9, 1, -1) * np.reshape([1, -1], (2, 1, 1, 1))
    column = pd.Series([disturbed(alloy("bcc", one), rng) for one in spins])
    model = make_pipeline(AlloySpins(), OrderParameterSVC(method="correlations")).fit(column[:20], y[:20])
    assert model.score(column[20:], y[20:]) == 1
    assert (model[-1].coefficient_map()[0, 1] < 0).all()


def test_bad_structures_are_named():
    good = alloy("bcc", naive.random_spins(1, (2, 3, 3, 3))[0])
    vacant, mixed = good.copy().remove_sites([5]), good.copy().replace(0, {"Au": 0.5, "Cu": 0.5})
    molten = disturbed(good, np.random.default_rng(0), noise=1)
    for bad, message in [(vacant, "53 sites"), (mixed, "partial occupancies"), (molten, "not within"), (None, "")]:
        with pytest.raises(ValueError, match=f"Row 1.*{message}"):
            spins_from_alloy([good, bad])
    for bad in (vacant, molten):
        with pytest.raises(ValueError, match="not a supercell"):
            spins_from_alloy(bad)
    with pytest.raises(ValueError, match="species"):
        spins_from_alloy(good, ("Au", "Ag"))
    with pytest.raises(ValueError, match="AlloySpins"):
        OrderParameterSVC().fit([good, good], [0, 1])
