import pickle
from itertools import product

import numpy as np
import pytest
from pymatgen.core import Lattice, Structure

from periodic_cm.geometry.batch import Batch
from periodic_cm.geometry.objects import read_batch
from periodic_cm.screening.compositions import SYMBOLS
from periodic_cm.screening.substitution import Substitutions, parse_substitutions

from ..featurizers.samples import perovskite, rock_salt


def test_options_as_people_type_them():
    assert parse_substitutions([" sr = CA, ba,", "TI=zr hf", "Sr=Ca;Mg"]) == {38: [20, 56, 12], 22: [40, 72]}


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("Sr=Ca,Xx", "'Xx' in the substitution"),
        ("Q=Ca", "'Q' in the substitution"),
        ("Fe=Co", "no prototype holds Fe"),
        *[(option, "as Sr=Ca,Ba; not") for option in ("Sr", "Sr=", "=Ca", "Sr,Ti=Ca", "Sr=Ca Ti=Zr")],
    ],
)
def test_bad_options_are_explained(option, message):
    with pytest.raises(ValueError, match=message):
        Substitutions(read_batch([perovskite()]), ["a"], [option])


@pytest.mark.parametrize("sites", [1, 12, 1000])
def test_blocks_equal_pymatgens_replacements(sites):
    prototypes = read_batch([perovskite(), None, rock_salt(), perovskite()])
    candidates = pickle.loads(pickle.dumps(Substitutions(prototypes, list("abcd"), ["Sr=Ca,Ti", "Ti=Sr,Zr,Ti"])))
    pairs = list(product(["Ca", "Ti"], ["Sr", "Zr", "Ti"]))
    made = [Structure(perovskite().lattice, [a, b, "O", "O", "O"], perovskite().frac_coords) for a, b in pairs]
    expected = read_batch([*made, None, rock_salt(), *made])
    batches, sources = zip(*candidates.blocks(sites), strict=True)
    found, sources = Batch.concatenate(batches), [source for block in sources for source in block]
    assert len(candidates) == 14
    for ours, theirs in zip(found.arrays, expected.arrays, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-12)
    assert found.errors == expected.errors
    assert sources[:8] == [*(f"a Sr={a} Ti={b}" for a, b in pairs), "b", "c"]


def test_disordered_sites():
    alloy = Structure(Lattice.cubic(3), [{"Fe": 0.5, "Ni": 0.5}, "Co"], [[0] * 3, [0.5] * 3])
    batch, _ = Substitutions(read_batch([alloy], "average"), ["a"], ["Fe=Mn,Ni", "Co=Al"]).block(0, 2)
    assert batch.charges.tolist() == [26.5, 13, 28, 13]
    assert {site: dict(mixture) for site, mixture in batch.mixtures.items()} == {0: {25: 0.5, 28: 0.5}}


def test_no_options_give_the_prototypes():
    assert Substitutions(read_batch([perovskite(), rock_salt()]), ["a", "b"], []).block(0, 9)[1] == ["a", "b"]


def test_any_range_of_many_combinations_and_the_limit():
    options = [f"{symbol}={','.join(SYMBOLS[:100])}" for symbol in ("Sr", "Ti", "O")]
    candidates = Substitutions(read_batch([perovskite()] * 50), ["a"] * 50, options)
    assert candidates.block(49_010_203, 49_010_204)[1] == ["a Sr=He Ti=Li O=Be"]
    with pytest.raises(ValueError, match="101,000,000 combinations, above the limit"):
        Substitutions(read_batch([perovskite()] * 101), ["a"] * 101, options)
