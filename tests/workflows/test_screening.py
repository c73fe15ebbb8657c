"""``periodic-cm screen``, against the models' own predictions and pymatgen's phase diagram."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pymatgen.analysis.phase_diagram import PDEntry, PhaseDiagram
from pymatgen.core import Composition, Structure

from periodic_cm import CrystalRegressor, load_model
from periodic_cm.geometry.objects import read_batch
from periodic_cm.io import InputError
from periodic_cm.screening.hull import Hull
from periodic_cm.workflows import ranking, screen_files, screening, streaming
from periodic_cm.workflows.hulls import read_hull

from ..featurizers.samples import formaldehyde, perovskite, rock_salt

pytestmark = pytest.mark.usefixtures("files")

PHASES = {"SrO": -3.1, "CaO": -3.3, "BaO": -2.8, "TiO2": -3.5, "ZrO2": -3.8, "SrTiO3": -3.55, "NaCl": -2.1}
SIX = "screen proto.cif --substitute Sr=Sr,Ca,Ba --substitute ti=Ti,Zr --hull hull.csv"


@pytest.fixture
def files(run, bundled):
    perovskite().to("proto.cif")
    rock_salt().to("salt.cif")
    pd.DataFrame({"formula": list(PHASES), "e_form": PHASES.values()}).to_csv("hull.csv", index=False)


def candidate(a, b):
    return perovskite().replace_species({"Sr": a, "Ti": b})


def test_the_columns_are_the_models_predictions_against_the_phase_diagram(run):
    table = run(SIX).table()
    assert " ".join(table.columns) == "source formula formation_energy std e_above_hull p_stable band_gap error note"
    assert table.e_above_hull.is_monotonic_increasing
    entries = [PDEntry(name, energy * Composition(name).num_atoms) for name, energy in PHASES.items()]
    diagram = PhaseDiagram(entries + [PDEntry(name, 0) for name in ("Sr", "Ca", "Ba", "Ti", "Zr", "O", "Na", "Cl")])
    for a, b in product(["Sr", "Ca", "Ba"], ["Ti", "Zr"]):
        row, crystal = table.set_index("source").loc[f"proto.cif Sr={a} Ti={b}"], candidate(a, b)
        assert row.formula == f"{a}{b}O3"
        assert [row.formation_energy, row["std"]] == pytest.approx(
            np.ravel(load_model().predict([crystal], True)), 1e-3
        )
        assert row.band_gap == pytest.approx(load_model("band_gap").predict([crystal])[0], 1e-4)
        hull = diagram.get_hull_energy_per_atom(crystal.composition)
        assert row.e_above_hull == pytest.approx(row.formation_energy - hull, abs=1e-6)
        assert (row.p_stable > 0.5) == (row.e_above_hull < 0)


def test_small_chunks_and_runs_and_top_give_the_same_rows(run, monkeypatch):
    line = f"{SIX} --substitute O=O,Cl,Xe"
    whole = run(line, 1).table()
    assert whole.error.notna().tolist() == [False] * 12 + [True] * 6
    assert whole.error[12].startswith("the hull has no entry with Xe")
    for module, name, value in (
        (screening, "CHUNK_SITES", 10),
        (ranking, "SORT_BYTES", 6000),
        (ranking, "BLOCK_ROWS", 2),
    ):
        monkeypatch.setattr(module, name, value)
    pd.testing.assert_frame_equal(run(line, 1).table(), whole, rtol=1e-3)
    best = whole.drop(range(3, 12)).reset_index(drop=True)
    pd.testing.assert_frame_equal(run(f"{line} --top 3", 1).table(), best, rtol=1e-3, check_dtype=False)


def test_duplicates_are_dropped_and_bad_rows_come_last(run, monkeypatch):
    monkeypatch.setattr(streaming, "CHUNK_ROWS", 2)
    (perovskite() * [1, 2, 1]).scale_lattice(150).to("copy.cif")
    formaldehyde().to("gas.xyz")
    result = run("screen gas.xyz proto.cif none.cif salt.cif copy.cif --hull hull.csv", 1)
    table = result.table()
    assert (set(table.source[:2]), list(table.source[2:])) == ({"proto.cif", "salt.cif"}, ["gas.xyz", "none.cif"])
    assert "no lattice" in table.error[2]
    assert "no such file" in table.error[3]
    assert "1 were duplicates" in result.stderr
    assert run("screen none.cif --top 1 --write best", 1).table().e_above_hull.isna().all()


def test_the_best_are_saved_at_their_predicted_volumes_and_never_replaced(run):
    table = run(f"{SIX} --top 2 --write out/best").table()
    paths = sorted(Path("out/best").iterdir())
    assert [path.name for path in paths] == [f"{rank}_{name}.cif" for rank, name in enumerate(table.formula, 1)]
    for path in paths:
        saved = Structure.from_file(path)
        crystal = candidate(*(element.symbol for element in sorted(saved.composition)[:2]))
        assert saved.volume == pytest.approx(crystal.volume * load_model().predict_scale([crystal])[0] ** 3, 1e-4)
        assert saved.matches(crystal)
    before = [path.read_bytes() for path in paths]
    assert "holds ranked CIFs already" in run(f"{SIX} --write out/best", 2).stderr
    assert "is not a folder" in run(f"{SIX} --write salt.cif/best", 2).stderr
    assert [path.read_bytes() for path in paths] == before


def test_disorder_ids_and_other_columns(run):
    mixed = perovskite().replace_species({"Sr": {"Sr": 0.75, "Ba": 0.25}})
    cells = [rock_salt().to(fmt="cif"), mixed.to(fmt="cif")]
    pd.DataFrame({"id": ["a", "b"], "cif": cells, "note": ["x", "y"]}).to_csv("table.csv", index=False)
    line = "screen table.csv --substitute Sr=Ca --hull hull.csv --keep-columns --top 5"
    assert "--disorder average" in run(line, 1).table().error[1]
    row = run(f"{line} --disorder average --write best").table().set_index("id").loc["b"]
    assert (row.formula, row.input_note) == ("Ba0.25Ca0.75TiO3", "y")
    assert Structure.from_file(next(Path("best").glob("*Ti*"))).composition == Composition(row.formula)


def test_the_bundled_hull_and_objects_from_python(run):
    energy = load_model().predict([rock_salt()])[0]
    own = run("screen salt.cif").table().iloc[0]
    assert own.e_above_hull == pytest.approx(energy + 2.1, abs=1e-4)
    screen_files("salt.cif", "exact.csv", hull=Hull(["NaCl"], [min(energy, 0)]), model=load_model())
    assert pd.read_csv("exact.csv").e_above_hull[0] == pytest.approx(max(energy, 0), abs=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--substitute Sr=Ca,Xx", "'Xx' in the substitution"),
        ("--substitute Fe=Co", "no prototype holds Fe"),
        ("--model band_gap --hull hull.csv", "formation energy in eV/atom"),
        ("--model own.npz", "give a table"),
        ("--hull hull.csv -o hull.csv", "would replace the input"),
        ("--hull absent.csv", "no such file"),
        ("--hull-column e", "needs --hull"),
    ],
)
def test_refusals(run, options, message):
    load_model().save("own.npz")
    assert message in run(f"screen proto.cif {options}", 2).stderr


def test_a_model_of_relaxed_crystals_keeps_scaled_copies_and_their_volumes(run):
    salts = [rock_salt().scale_lattice(rock_salt().volume * factor) for factor in np.linspace(0.8, 1.2, 8)]
    CrystalRegressor(n_metrics=1, n_steps=0).fit(salts, np.linspace(-2, -1, 8)).save("own.npz")
    salts[0].to("small.cif")
    result = run("screen salt.cif small.cif --model own.npz --hull hull.csv --write best")
    assert result.table().source.tolist() == ["small.cif", "salt.cif"]
    assert "only for relaxed structures" in result.stderr
    assert Structure.from_file(min(Path("best").iterdir())).volume == pytest.approx(salts[0].volume)


def test_a_cluster_gives_the_same_ranking(run):
    pytest.importorskip("distributed")
    run(f"{SIX} --workers 1 -o ranked.parquet")
    found, wanted = pd.read_parquet("ranked.parquet"), run(SIX).table()
    pd.testing.assert_frame_equal(found.iloc[:, :-2], wanted.iloc[:, :-2], rtol=1e-3)
    assert not list(Path().glob("*resume"))


@pytest.mark.parametrize(
    "text",
    [
        "Known phases\n\nFormula;Formation energy (eV/atom);gap\nNaCl;-2,1;5\n\nSrTiO3;-3,5;2\n",
        "material_id,formula_pretty,formation_energy,formation_energy_per_atom\na,NaCl,-4.2,-2.1\nb,SrTiO3,-17.5,-3.5\n",
        "structure,dH\nsalt.cif,-2.1\nproto.cif,-3.5\n",
    ],
)
def test_hull_tables(text):
    Path("table.csv").write_text(text)
    assert read_hull("table.csv").energy(read_batch([rock_salt(), perovskite()])) == pytest.approx([-2.1, -3.5])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("formula,e_form\nNaCl,-2\nsalt,-1\n", "csv: row 3 has 'salt', which is not a formula"),
        ("formula,e_form\nNaCl,-2\nKCl,\n", "'e_form' in row 3 is empty"),
        ("formula,a,b\nNaCl,-2,1\n", "--hull-column"),
        ("formula,energy\nNaCl,-3.4\nNa,-1.3\n", "pure Na is at -1.3"),
        ("structure,e_form\nsalt.cif,-2\nlost.cif,-1\n", "table.csv:3.*lost.cif"),
    ],
)
def test_a_bad_hull_table_is_refused(text, message):
    Path("table.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_hull("table.csv")


def test_a_hull_whose_decimal_mark_is_open_takes_the_option_that_its_error_names(run):
    Path("open.csv").write_text("formula;e_form\nNaCl;-2,125\n")
    assert "--decimal" in run("screen salt.cif --hull open.csv", 2).stderr
    row = run("screen salt.cif --hull open.csv --decimal ,").table().iloc[0]
    assert row.formation_energy - row.e_above_hull == pytest.approx(-2.125)
