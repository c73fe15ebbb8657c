import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pymatgen.analysis.phase_diagram import PDEntry, PhaseDiagram
from pymatgen.core import Composition, Lattice, Structure

from periodic_cm.geometry.objects import read_batch
from periodic_cm.screening.hull import Hull

SYMBOLS = ["O", "Li", "Fe", "P", "Bi", "F", "U", "H", "Na"]


def formulas(rng, count, symbols, fewest=1):
    picks = [rng.choice(symbols, rng.integers(fewest, len(symbols) + 1), replace=False) for _ in range(count)]
    return ["".join(f"{symbol}{rng.integers(1, 5)}" for symbol in pick) for pick in picks]


@settings(max_examples=20, deadline=None)
@given(st.integers(0, 1000), st.integers(2, 6), st.sampled_from([1, 8]))
def test_equals_pymatgen(seed, n_elements, decimals):
    rng, symbols = np.random.default_rng(seed), SYMBOLS[:n_elements]
    table = formulas(rng, 40, symbols) + symbols
    energies = np.r_[rng.uniform(-2, 0.5, 40).round(decimals), np.zeros(n_elements)]  # One decimal gives many ties.
    diagram = PhaseDiagram([PDEntry(f, e * Composition(f).num_atoms) for f, e in zip(table, energies, strict=True)])
    queries = formulas(rng, 30, symbols) + table[:10]
    expected = [diagram.get_hull_energy_per_atom(Composition(formula)) for formula in queries]
    hull = Hull(table, energies)
    assert hull.energy(queries) == pytest.approx(expected, abs=1e-7)
    assert [hull.energy([formula])[0] for formula in queries[:8]] == pytest.approx(expected[:8], abs=1e-7)
    numbers, values = hull.to_arrays()
    assert Hull.from_arrays(numbers, values).energy(queries) == pytest.approx(expected, abs=1e-7)
    if decimals > 1:
        assert len(numbers) == len(diagram.stable_entries)


def test_nine_elements_on_a_convex_surface_are_all_stable():
    table = list({Composition(f).reduced_composition for f in formulas(np.random.default_rng(0), 150, SYMBOLS, 6)})
    energies = np.array([sum(x**2 for x in c.fractional_composition.values()) - 1 for c in table])
    hull = Hull(table, energies)
    assert hull.e_above_hull(table, energies) == pytest.approx(0, abs=1e-8)
    assert len(hull.to_arrays()[0]) == len(table) + 9


def test_elements_are_at_zero_unless_the_table_is_lower():
    hull = Hull(["NaCl", "Na", "Cl2", "Na2Cl2", "KCl"], [-2, 0.3, -0.1, -1, 1])
    assert hull.energy(["Na", "Cl", "K", "Na3Cl", "KCl"]) == pytest.approx([0, -0.1, 0, -1, -0.05])
    assert hull.e_above_hull(["NaCl", "ClNa"], [-2.5, -1.5]) == pytest.approx([-0.5, 0.5])
    assert Hull.from_arrays(*hull.to_arrays()).elements == ["Na", "Cl", "K"]
    assert Hull.from_arrays(*Hull(["Fe"], [0.1]).to_arrays()).energy(["Fe2"]) == [0]
    assert not len(hull.energy([]))


def test_batches_with_disorder_and_bad_rows():
    salt, mixed = (Structure(Lattice.cubic(4), [s, "Cl"], [[0] * 3, [0.5] * 3]) for s in ("Na", {"Na": 0.5}))
    hull = Hull(read_batch([salt]), [-3])
    assert hull.energy(read_batch([mixed, None, salt], "average")) == pytest.approx([-2, np.nan, -3], nan_ok=True)
    with pytest.raises(ValueError, match="row 1 of the hull's table"):
        Hull(read_batch([salt, None]), [-3, -3])


def test_an_element_that_the_hull_lacks_is_named():
    hull = Hull(["NaCl"], [-2])
    assert list(hull.bad_rows(["Na", "KBr", "NaF"])) == [1, 2]
    with pytest.raises(ValueError, match="row 1: the hull has no entry with K, Br"):
        hull.energy(["Na", "KBr"])


@pytest.mark.parametrize("formula", ["Xx2O", "nacl", "", None, np.nan, "Na0"])
def test_a_bad_formula_names_its_row(formula):
    with pytest.raises(ValueError, match=r"row 1 has .* not a formula"):
        Hull(["NaCl", formula], [-1, -1])


@pytest.mark.parametrize("energies", [[-1, np.nan], [-1, -999], [-1]])
def test_bad_energies_are_refused(energies):
    with pytest.raises(ValueError, match=r"row 1 has the formation energy|one energy for each"):
        Hull(["NaCl", "KCl"], energies)
