import contextlib
import errno
import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import periodic_cm
from periodic_cm.cli import main
from periodic_cm.workflows import features, featurize_files, streaming

from ..io.samples import MIXED, ROCK_SALT, WATER, poscar, text_of, triclinic, write

CRYSTALS = [triclinic(0, ["Li", "O"]), triclinic(1), triclinic(2, ["Li", "O", "O"])]
SINE = "featurize --featurizer sine"
CLASSES = {
    "sine": "SineMatrix",
    "ewald": "EwaldSumMatrix",
    "extended": "ExtendedCoulombMatrix",
    "coulomb": "CoulombMatrix",
    "environment": "EnvironmentFingerprint",
}


@pytest.fixture(autouse=True)
def files(tmp_path):
    for number, crystal in enumerate(CRYSTALS):
        write(tmp_path / "in" / f"{number}.vasp", text_of(crystal, "poscar"))


def numbers(table):
    return table.drop(columns=["source", "id", "formula", "error"], errors="ignore")


def test_help_imports_nothing_heavy():
    code = "import sys, periodic_cm.cli as c; c.main(['predict', '-h'], standalone_mode=False); print(*sys.modules)"
    words = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "--model" in words
    assert not {"numpy", "pandas", "pymatgen", "matminer", "sklearn", "numba"} & set(words)


@pytest.mark.parametrize("name", CLASSES)
def test_chunks_of_different_widths_equal_the_featurizer(run, monkeypatch, name):
    monkeypatch.setattr(streaming, "CHUNK_ROWS", 1)
    monkeypatch.setattr(streaming, "BLOCK_ROWS", 2)
    table, featurizer = run(f"featurize --featurizer {name} in").table(), getattr(periodic_cm, CLASSES[name])()
    np.testing.assert_allclose(numbers(table), featurizer.fit_transform(CRYSTALS), rtol=1e-6, atol=1e-6)
    assert table.columns.tolist() == ["source", "formula", *featurizer.feature_labels(), "error"]
    assert table.formula.tolist() == ["LiO", "LiFeO2", "LiO2"]


@pytest.mark.parametrize(
    ("name", "read"), [("a.csv.gz", pd.read_csv), ("a.parquet", pd.read_parquet), ("a.xlsx", pd.read_excel)]
)
def test_formats_hold_the_same(run, name, read):
    run(f"{SINE} in gone.cif -o {name}", 1)
    printed = run(f"{SINE} in gone.cif", 1).table()
    pd.testing.assert_frame_equal(read(name).fillna(np.nan), printed, check_dtype=False)
    assert sorted(os.listdir()) == [name, "in"]


def test_bad_files_cost_no_other(run):
    overlapping = poscar(atoms=["0 0 0", "0.9999 0 0"])
    for name, text in {"mixed.cif": MIXED, "POSCAR": overlapping, "water.xyz": WATER, "x.cif": "junk"}.items():
        write(Path("in", name), text)
    result = run(f"{SINE} in", 1)
    table = result.table()
    assert table.error.notna().tolist() == numbers(table).isna().all(axis=1).tolist() == [False] * 3 + [True] * 4
    causes = ["sites 0 and 1 overlap", "--disorder average", "no lattice", "holds no structure"]
    assert all(cause in error and error in result.stderr for cause, error in zip(causes, table.error[3:], strict=True))
    assert table.formula[4] == "Cu2.4Ni1.6"
    assert "4 of 7 rows failed" in result.stderr
    averaged = run(f"{SINE} in/mixed.cif --disorder average").table()
    assert numbers(averaged).iloc[0].tolist() == pytest.approx([0.5 * (0.6 * 29 + 0.4 * 28) ** 2.4])


def test_only_bad_files_still_give_their_rows(run):
    assert run(f"{SINE} gone.cif", 1).table().error.tolist() == ["no such file; check the name"]


def test_the_conventional_cell_gives_the_primitive_features(run):
    write(Path("a.cif"), ROCK_SALT)
    write(Path("POSCAR"), poscar())
    table = run(f"{SINE} a.cif POSCAR").table()
    assert table.formula.tolist() == ["Na4Cl4", "NaCl"]
    np.testing.assert_allclose(*numbers(table).to_numpy())
    assert numbers(run(f"{SINE} a.cif --cell given --vector eigenvalues").table()).shape == (1, 8)


def test_one_huge_cell_does_not_widen_every_row(run, monkeypatch):
    monkeypatch.setattr(features, "MAX_LEARNED_SITES", 3)
    table = run(f"{SINE} in", 1).table()
    assert numbers(table).shape == (3, 6)
    assert "--max-sites" in table.error[1]


@pytest.mark.parametrize("earlier", ["all.csv", "all.parquet", "all.xlsx"])
def test_columns_match_an_earlier_run(run, earlier):
    run(f"{SINE} in -o {earlier}")
    pd.testing.assert_frame_equal(
        run(f"{SINE} in/0.vasp --like {earlier}").table(), run(f"{SINE} in").table()[:1], check_dtype=False
    )
    assert "other feature columns" in run(f"featurize --featurizer ewald in --like {earlier}", 2).stderr


def test_a_cell_too_large_for_the_earlier_columns_is_an_error(run):
    run(f"{SINE} in/2.vasp -o small.csv")
    assert run(f"{SINE} in --like small.csv", 1).table().error.notna().tolist() == [False, True, False]


def test_ids_stay_text_and_never_become_formulas(run):
    ids = ["007", "=1+1", "@x", "-5"]
    pd.DataFrame({"id": ids, "file": "in/0.vasp"}).to_csv("t.csv", index=False)
    assert run(f"{SINE} t.csv").table().id.tolist() == ["007", "'=1+1", "'@x", "'-5"]
    run(f"{SINE} t.csv -o a.parquet")
    assert pd.read_parquet("a.parquet").id.tolist() == ids
    run(f"{SINE} t.csv -o a.xlsx")
    cells = openpyxl.load_workbook("a.xlsx").active["B"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(name, "s") for name in ids]


def test_odd_file_names_are_written_and_shown_safely(run):
    write(Path(os.fsdecode(b"in/\xff\x1b[2J.cif")), "junk")
    assert "\x1b" not in run(f"{SINE} in -o a.xlsx", 1).stderr
    assert pd.read_excel("a.xlsx").source[3] == r"in/\udcff\x1b[2J.cif"


@pytest.mark.parametrize(
    "line", ["t.csv -o t.csv", "t.csv -o link.csv", "'*.csv' -o t.csv", "in --like t.csv -o ./t.csv"]
)
def test_an_input_is_never_replaced(run, line):
    run(f"{SINE} in -o t.csv")
    Path("link.csv").symlink_to("t.csv")
    before = Path("t.csv").read_bytes()
    assert "would replace the input" in run(f"{SINE} {line}", 2).stderr
    assert Path("t.csv").read_bytes() == before


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.xlsx"])
@pytest.mark.parametrize(("fault", "status"), [(KeyboardInterrupt(), 130), (OSError(errno.ENOSPC, "No space"), 2)])
def test_ctrl_c_or_a_full_disk_leaves_no_half_file(run, monkeypatch, name, fault, status):
    blocks = streaming._blocks

    def failing(*arguments):
        yield next(blocks(*arguments))
        raise fault

    monkeypatch.setattr(streaming, "_blocks", failing)
    Path(name).write_text("earlier")
    run(f"{SINE} in -o {name}", status)
    assert sorted(os.listdir()) == [name, "in"]
    assert Path(name).read_text() == "earlier"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"{SINE} in -o a.txt", "end its name in"),
        (f"{SINE} in -o no/a.csv", "does not exist"),
        (f"{SINE} in --max-sites 1420 -o a.parquet", "1,008,914 columns"),
        (f"{SINE} in --max-sites 200 -o a.xlsx", "too large"),
        (f"{SINE} in --workers 2", "name it with -o"),
        (f"{SINE} in --workers 2 -o a.csv", "a.parquet"),
        ("featurize --featurizer environment in --max-sites 4", "no option max_sites"),
    ],
)
def test_wrong_options(run, line, cause):
    assert cause in run(line, 2).stderr
    assert os.listdir() == ["in"]


@pytest.mark.parametrize("earlier", ["all.csv", "all.parquet", "all.xlsx"])
@pytest.mark.parametrize("option", ["--cell given", "--vector unsorted"])
def test_an_earlier_run_with_other_options_is_refused(run, earlier, option):
    for first, second in [(option, ""), ("", option)]:
        run(f"{SINE} in {first} -o {earlier}")
        run(f"{SINE} in {first} --like {earlier}")
        os.rename("in", "moved")
        assert option.split()[1] in run(f"{SINE} moved {second} --like {earlier}", 2).stderr
        os.rename("moved", "in")


def test_printed_features_are_checked_against_their_sources(run):
    Path("all.csv").write_text(run(f"{SINE} in --vector unsorted").stdout)
    assert "other options" in run(f"{SINE} in --like all.csv", 2).stderr
    run(f"{SINE} in --vector unsorted --like all.csv")


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.xlsx"])
def test_other_columns_are_kept(run, monkeypatch, name):
    monkeypatch.setattr(streaming, "CHUNK_ROWS", 1)
    write(Path("t.csv"), "id,file,gap,code,formula,=n\na,in/0.vasp,-1,007,x,1\nb,gone,-2.5,8,y,2\nc,in/1.vasp,,9,z,3\n")
    run(f"{SINE} t.csv --keep-columns -o {name}", 1)
    read = {"a.csv": pd.read_csv, "a.xlsx": pd.read_excel}.get(name)
    table = read(name, dtype={"code": str}) if read else pd.read_parquet(name)
    count = "'=n" if name == "a.csv" else "=n"
    assert table.columns[:7].tolist() == ["source", "id", "formula", "gap", "code", "input_formula", count]
    assert (table.code.tolist(), table[count].tolist()) == (["007", "8", "9"], [1, 2, 3])
    np.testing.assert_array_equal(table.gap, [-1, -2.5, np.nan])
    run(f"{SINE} in --like {name}")


def test_printing_in_a_notebook(tmp_path):
    with contextlib.redirect_stdout(io.StringIO()) as printed:  # which, like Jupyter's, has no buffer
        featurize_files(write(tmp_path / "é.vasp", poscar()), "sine")
    assert 'é.vasp","NaCl"' in printed.getvalue()


def test_globs_reach_the_command_unexpanded_on_windows(monkeypatch):
    calls = []
    monkeypatch.setattr("click.Command.main", lambda self, **options: calls.append(options))
    main()
    assert calls == [{"windows_expand_args": False}]


@pytest.mark.filterwarnings("error")
def test_a_full_disk_under_the_temporary_files_of_a_workbook(run, monkeypatch):
    if not os.path.exists("/dev/full"):
        pytest.skip("needs /dev/full")
    Path("full").symlink_to("/dev/full")
    monkeypatch.setattr("openpyxl.worksheet._writer.create_temporary_file", lambda: "full")
    assert "Error" in run("featurize --featurizer environment in -o a.xlsx", 2).stderr
    assert not Path("a.xlsx").exists()
