from itertools import combinations

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from pymatgen.core import Lattice, Structure
from scipy.spatial.transform import Rotation

from periodic_cm.geometry.objects import read_batch
from periodic_cm.screening.duplicates import NO_KEY, SeenKeys, duplicate_keys

from ..featurizers.samples import formaldehyde, perovskite, rock_salt, triclinic


def keys(structures):
    return duplicate_keys(read_batch(structures, "average")).tolist()


def disguised(structure, rng):
    cell = structure * [[1, rng.integers(3), 0], [0, rng.integers(1, 3), 1], [0, 0, rng.integers(1, 4)]]
    order, turn = rng.permutation(len(cell)), Rotation.from_rotvec(rng.normal(size=3)).as_matrix()
    lattice = cell.lattice.matrix @ turn * rng.uniform(0.7, 3)
    return Structure(lattice, [cell[i].species for i in order], cell.frac_coords[order] + rng.normal(size=3))


def stacking(layers):
    places = [["ABC".index(layer) / 3] * 2 + [i / len(layers)] for i, layer in enumerate(layers)]
    return Structure(Lattice.from_parameters(3, 3, 6**0.5 * len(layers), 90, 90, 60), ["Co"] * len(layers), places)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 1000))
def test_the_key_ignores_cell_order_orientation_and_scale(seed):
    alloy = Structure(Lattice.cubic(3), [{"Fe": 0.5, "Ni": 0.5}, "Co"], [[0] * 3, [0.5] * 3])
    crystals, rng = [perovskite(), rock_salt(), triclinic(), stacking("AB"), alloy], np.random.default_rng(seed)
    assert keys([disguised(crystal, rng) for crystal in crystals]) == keys(crystals)


def test_bundled_crystals(mp3938):
    crystals, rng = list(mp3938.structure[::20]), np.random.default_rng(0)
    assert keys([disguised(crystal, rng) for crystal in crystals]) == keys(crystals)
    assert len(set(keys(crystals))) == len(crystals)


def test_polymorphs_and_swapped_sites_differ():
    cubic = perovskite()
    swapped = Structure(cubic.lattice, ["Ti", "Sr", "O", "O", "O"], cubic.frac_coords)
    polar, strained = cubic.copy().translate_sites([1], [0, 0, 0.005]), cubic.copy().apply_strain([0, 0, 0.005])
    stackings = [stacking(layers) for layers in ("AB", "ABC", "ABAC", "ABCACB", "ABABAC", "ABCBCACAB")]
    occupants = ("Co", {"Fe": 0.5, "Ni": 0.5}, {"Mn": 0.5, "Cu": 0.5})
    alloys = [Structure(Lattice.cubic(3), [site, "Co"], [[0] * 3, [0.5] * 3]) for site in occupants]
    found = keys([cubic, swapped, polar, strained, *stackings, *alloys])
    assert len(set(found)) == len(found)


def test_orderings_on_a_ring_merge_only_by_symmetry():
    """Among them are homometric pairs, and dopants that are far apart."""
    rings = list(combinations(range(12), 4))
    places = [[0, 0, i / 12] for i in range(12)]
    found = keys([Structure(np.diag([3, 3, 36]), ["Au" if i in r else "Cu" for i in range(12)], places) for r in rings])
    classes = [min(tuple(sorted((s * i + t) % 12 for i in r)) for s in (1, -1) for t in range(12)) for r in rings]
    assert len(set(found)) == len(set(classes)) == len(set(zip(found, classes, strict=True)))


def test_molecules_and_bad_rows_and_the_batch_is_untouched():
    batch = read_batch([formaldehyde(), None, rock_salt() * 2, formaldehyde(), None])
    before = [array.copy() for array in batch.arrays]
    found = duplicate_keys(batch)
    assert found[1] == NO_KEY
    assert SeenKeys().add(found).tolist() == [True, True, True, False, True]
    np.testing.assert_equal(list(batch.arrays), before)
    assert keys([]) == []


@given(st.lists(st.lists(st.integers(1, 60), max_size=20), max_size=12))
def test_a_stream_keeps_the_first_of_each_key(blocks):
    seen, stream = SeenKeys(), [key for block in blocks for key in block]
    kept = [key for block in blocks for key in np.array(block, int)[seen.add(np.array(block, np.uint64))]]
    assert kept == list(dict.fromkeys(stream))
