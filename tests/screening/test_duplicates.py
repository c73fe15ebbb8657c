from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pymatgen.core import Lattice, Structure
from pymatgen.io.cif import CifWriter
from scipy.spatial.transform import Rotation

from periodic_cm.geometry.objects import read_batch
from periodic_cm.io import read_structures
from periodic_cm.screening.duplicates import KEY, NO_KEY, SeenKeys, duplicate_keys

from ..featurizers.samples import formaldehyde, perovskite, rock_salt, triclinic


def firsts(structures, **options):
    return SeenKeys().add(duplicate_keys(read_batch(structures, "average"), **options)).tolist()


def are_copies(crystals, copies):
    return firsts([*crystals, *copies]) == [True] * len(crystals) + [False] * len(copies)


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
    assert are_copies(crystals, [disguised(crystal, rng) for crystal in crystals])


def test_bundled_crystals(mp3938):
    crystals, rng = list(mp3938.structure[::20]), np.random.default_rng(0)
    assert are_copies(crystals, [disguised(crystal, rng) for crystal in crystals])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("decimals", [4, 5, 6])
def test_cifs_with_few_decimals(mp3938, decimals, tmp_path):
    crystals = list(mp3938.structure[decimals::60])
    for number, crystal in enumerate(crystals):
        CifWriter(crystal * [1, 1, 1 + number % 2], significant_figures=decimals).write_file(tmp_path / f"{number}.cif")
    assert are_copies(crystals, list(read_structures(tmp_path).structure))


def test_the_scale_can_count():
    salts = [rock_salt(), rock_salt() * 2, rock_salt().scale_lattice(1.01 * rock_salt().volume)]
    assert firsts(salts, any_scale=False) == [True, False, True]


def test_two_dopants_in_a_large_cell_merge_only_by_symmetry():
    points = list(product(range(6), repeat=3))
    others = list(product(range(5), repeat=3))[1:]
    cells = [
        Structure(Lattice.cubic(15), ["Au" if p in (other, (0, 0, 0)) else "Cu" for p in points], np.divide(points, 6))
        for other in others
    ]
    classes = [sorted(min(x, 6 - x) for x in other) for other in others]
    assert firsts(cells) == [each not in classes[:row] for row, each in enumerate(classes)]


def test_polymorphs_and_swapped_sites_differ():
    cubic = perovskite()
    swapped = Structure(cubic.lattice, ["Ti", "Sr", "O", "O", "O"], cubic.frac_coords)
    polar, strained = cubic.copy().translate_sites([1], [0, 0, 0.005]), cubic.copy().apply_strain([0, 0, 0.005])
    stackings = [stacking(layers) for layers in ("AB", "ABC", "ABAC", "ABCACB", "ABABAC", "ABCBCACAB")]
    occupants = ("Co", {"Fe": 0.5, "Ni": 0.5}, {"Mn": 0.5, "Cu": 0.5})
    alloys = [Structure(Lattice.cubic(3), [site, "Co"], [[0] * 3, [0.5] * 3]) for site in occupants]
    assert all(firsts([cubic, swapped, polar, strained, *stackings, *alloys]))


def test_orderings_on_a_ring_merge_only_by_symmetry():
    """Among them are homometric pairs, and dopants that are far apart."""
    rings = list(combinations(range(12), 4))
    places = [[0, 0, i / 12] for i in range(12)]
    found = firsts(
        [Structure(np.diag([3, 3, 36]), ["Au" if i in r else "Cu" for i in range(12)], places) for r in rings]
    )
    classes = [min(tuple(sorted((s * i + t) % 12 for i in r)) for s in (1, -1) for t in range(12)) for r in rings]
    assert found == [each not in classes[:row] for row, each in enumerate(classes)]


def test_molecules_and_bad_rows_and_the_batch_is_untouched():
    batch = read_batch([formaldehyde(), None, rock_salt() * 2, formaldehyde(), None])
    before = [array.copy() for array in batch.arrays]
    found = duplicate_keys(batch)
    assert found["species"][1] == NO_KEY
    assert SeenKeys().add(found).tolist() == [True, True, True, False, True]
    np.testing.assert_equal(list(batch.arrays), before)
    assert firsts([]) == []


@given(st.lists(st.lists(st.integers(1, 60), max_size=20), max_size=12))
def test_a_stream_keeps_the_first_of_each_key(blocks):
    seen, stream = SeenKeys(), [key for block in blocks for key in block]
    keys = np.zeros(61, KEY)
    keys["species"], keys["tolerance"] = 1 + np.arange(61) % 3, 0.01
    keys["sums"] = np.arange(61)[:, None] * 0.024
    rng, kept = np.random.default_rng(0), []
    for block in blocks:
        noisy = keys[block]
        noisy["sums"] += rng.uniform(-0.004, 0.004, noisy["sums"].shape)
        kept += np.array(block, int)[seen.add(noisy)].tolist()
    assert kept == list(dict.fromkeys(stream))
