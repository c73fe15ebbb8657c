import gzip
import io
import json
import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from periodic_cm.io import InputError, Layout, read_structures, read_table
from periodic_cm.io.tables import json_tables
from periodic_cm.io.tables.numbers import read_numbers
from periodic_cm.io.text import open_text

from .samples import assert_same, cif, poscar, text_of, triclinic, write

EXPECTED = [("007", "Li", -1.5), ("b", "Na", 1234.25), ("ü 3", "K", 0.125)]
CLEAN = "id,energy\n007,-1.5\nb,1234.25\nü 3,0.125\n"


@pytest.fixture
def cifs(tmp_path):
    for name, element, _ in EXPECTED:
        write(tmp_path / "cifs" / f"{name}.cif", cif([f"{element}1 0 0 0"]))
    return tmp_path / "cifs"


def usable(frame):
    return [(row.id, row.formula, row.target) for row in frame.itertuples() if row.error is None]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        "Results, May\nExported by: lab\n\n" + CLEAN.replace("\nb", "\n\n,\nb") + ",\n",
        CLEAN.replace("id,energy", " ID ,ENERGY "),
        CLEAN.replace("1234.25", '"1,234.25"').replace("-", "−").replace("0.125", "1.25E-1"),
        CLEAN.replace("0.125", "0.125(3)"),
        unicodedata.normalize("NFD", CLEAN),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        ",energy,Compound\n0,-1.5,007\n1,1234.25,b\n2,0.125,ü 3\n",
    ],
)
def test_csv_as_people_save_it(tmp_path, cifs, text):
    frame = read_table(write(tmp_path / "t.csv", text), "energy", cifs)
    assert [(unicodedata.normalize("NFC", name), *rest) for name, *rest in usable(frame)] == EXPECTED


def test_excel_with_a_title_another_sheet_and_padded_numbers(tmp_path, cifs):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("data")
    for row in [["Measurements"], [], ["Sample", "Energy"], [7, -1.5], ["b", "1234.25"], ["ü 3", 0.125]]:
        sheet.append(row)
    sheet["A4"].number_format = "000"
    book.save(tmp_path / "t.xlsx")
    assert usable(read_table(tmp_path / "t.xlsx", "energy", cifs)) == EXPECTED
    book.copy_worksheet(sheet)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="choose one with --sheet"):
        read_table(tmp_path / "t.xlsx", "energy", cifs)
    assert usable(read_table(tmp_path / "t.xlsx", "energy", cifs, Layout(sheet="data"))) == EXPECTED


WRITERS = {
    "t.csv": lambda frame, path: frame.to_csv(path),
    "t.csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "t.xlsx": lambda frame, path: frame.to_excel(path),
    "t.parquet": lambda frame, path: frame.to_parquet(path),
    "t.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "lines.json": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "array.jsonl": lambda frame, path: frame.to_json(path, orient="records"),
    "lists.json": lambda frame, path: path.write_text(json.dumps(frame.to_dict("list"))),
    **{
        f"{orient}.json": lambda frame, path, orient=orient: frame.to_json(path, orient=orient)
        for orient in ("split", "records", "index", "columns", "table")
    },
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_table_format_with_each_kind_of_cell(tmp_path, name):
    crystals = [triclinic(seed) for seed in range(5)]
    write(tmp_path / "sub" / "é.cif", text_of(crystals[4], "cif"))
    cells = [*map(text_of, crystals, ("cif", "poscar", "json", "extxyz")), "sub\\e\u0301.cif"]
    ids = ["007", "1e5", "NA", "=A1", "12.0"] if name != "t.xlsx" else ["007", "1e5", "NA", "x", "12.0"]
    WRITERS[name](pd.DataFrame({"id": ids, "crystal": cells, "y": np.arange(5) / 4}), tmp_path / name)
    labelled = read_table(tmp_path / name, "y")
    assert labelled.target.tolist() == [0, 0.25, 0.5, 0.75, 1]
    for frame in (labelled, read_structures(tmp_path / name)):
        assert frame.id.tolist() == ids
        for found, expected in zip(frame.structure, crystals, strict=True):
            assert_same(found, expected)


@pytest.mark.parametrize("ending", ["gz", "bz2"])
def test_matminer_and_matbench_json(tmp_path, ending):
    from matminer.utils.io import store_dataframe_as_json

    frame = pd.DataFrame({"structure": [triclinic(0), triclinic(1)], "e_form": [0.5, np.nan]}, index=["mb-1", "mb-2"])
    store_dataframe_as_json(frame, str(tmp_path / "t.json"), compression=ending, pbar=False)
    found = read_table(tmp_path / f"t.json.{ending}", "e_form")
    assert usable(found) == [("mb-1", "LiFeO2", 0.5)]
    assert "row 2 is empty" in found.error[1]
    assert_same(found.structure[0], triclinic(0))


_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


@given(st.lists(_VALUES), st.integers(1, 40), st.sampled_from([None, 1]))
def test_streamed_json_equals_the_standard_library(rows, read_ahead, indent):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_tables, "READ_AHEAD", read_ahead)
        text = json.dumps({"index": [], "columns": [], "data": rows, "last": 1.5e-7}, indent=indent)
        assert list(json_tables.load_document(io.StringIO(text))["data"]) == rows
        with pytest.raises(InputError, match="cut short"):
            list(json_tables.load_document(io.StringIO(text[:-1]))["data"])


def test_a_long_json_table_is_not_read_ahead():
    stream = io.StringIO(json.dumps({"index": [], "columns": ["a"], "data": [["x" * 1000]] * 5000}))
    next(json_tables.load_document(stream)["data"])
    assert stream.tell() == json_tables.READ_AHEAD


def test_duplicate_and_unmatched_ids_are_reported(tmp_path, cifs, caplog):
    frame = read_table(write(tmp_path / "t.csv", "id,y\nB,1\n7,2\n007,3\n007.cif,4\n,5\n"), "y", cifs)
    assert usable(frame) == [("B", "Na", 1)]
    assert "no structure file matches the id '7'" in frame.error[1]
    assert "duplicate id: rows 4, 5" in frame.error[2]
    assert "is empty" in frame.error[4]
    assert "1 structures have no row" in caplog.text
    assert "ü 3.cif" in caplog.text


def test_ids_name_calculation_folders_and_blocks(tmp_path):
    write(tmp_path / "runs" / "salt" / "CONTCAR", poscar())
    write(tmp_path / "runs" / "all.cif", cif(["K1 0 0 0"], name="k") + cif(["Li1 0 0 0"], name="li"))
    frame = read_table(write(tmp_path / "t.csv", "id,y\nli,1\nsalt,2\nall#k,3\nall,4\n"), "y", tmp_path / "runs")
    assert frame.formula.tolist() == ["Li", "NaCl", "K", None]
    assert "give one in full" in frame.error[3]


def test_row_numbers_are_not_taken_for_ids(tmp_path):
    for name, element in [("1", "Li"), ("2", "Na")]:
        write(tmp_path / f"{name}.cif", cif([f"{element}1 0 0 0"]))
    table = write(tmp_path / "t.csv", "row,code,y\n1,2,0.5\n2,1,0.7\n")
    with pytest.raises(InputError, match="--id-column"):
        read_table(table, "y", tmp_path)
    assert read_table(table, "y", tmp_path, Layout(id_column="code")).formula.tolist() == ["Na", "Li"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", "id,value\nb,1\n", "no column 'energy'; the columns are 'id', 'value'"),
        ("t.csv", "id,energy,energy\nb,1,2\n", "2 columns are called"),
        ("t.csv", "id,energy\n", "no rows"),
        ("t.csv", "id,energy\nzzz,1\n", "no value in the columns"),
        ("t.csv", 'id,energy\n"b,1\n007,2\n', "quotation mark"),
        ("t.csv", CLEAN.encode("utf-32"), "UTF-8"),
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:-9], "cut short"),
        ("t.xls", "x", "save the table as .xlsx"),
        ("t.xlsx", CLEAN, "another format"),
        ("t.jsonl", "nonsense\n", "row 1: not valid JSON"),
    ],
)
def test_unusable_tables(tmp_path, cifs, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read_table(write(tmp_path / name, content), "energy", cifs)


def test_bad_rows_cost_no_other(tmp_path, cifs):
    rows = ["a,cifs/b.cif,1", "b,cifs/007.cif,1,5", "c,,2", "d,gone.cif,3", "e,cifs/007.cif,n/a"]
    frame = read_table(write(tmp_path / "t.csv", "\n".join(["id,file,y", *rows]).encode("cp1252")), "y")
    assert usable(frame) == [("a", "Na", 1)]
    causes = ["4 cells", "is empty", "'gone.cif' is neither", "'y' in row 6 is 'n/a'"]
    assert all(cause in error for cause, error in zip(causes, frame.error[1:], strict=True))


def test_a_table_without_a_header_loses_no_row_silently(tmp_path, cifs):
    (error,) = read_structures(write(tmp_path / "t.csv", "cifs/b.cif\ncifs/007.cif\n")).error
    assert "no header" in error


def test_a_data_row_wider_than_the_header_is_not_the_header(tmp_path, cifs):
    frame = read_structures(write(tmp_path / "t.csv", ",crystal,\n0,cifs/b.cif,x\n1,,y\n2,cifs/007.cif,z\n"))
    assert frame.formula.tolist() == ["Na", None, "Li"]


@pytest.mark.parametrize(
    ("cells", "decimal", "expected"),
    [
        (["1,234", "0,5"], None, [1.234, 0.5]),
        (["1,234", "2,000.5"], None, [1234, 2000.5]),
        (["1.234", "2"], None, [1.234, 2]),
        (["1.234", "2.000,5"], None, [1234, 2000.5]),
        (["1,234"], ",", [1.234]),
        (["1,234"], ".", [1234]),
    ],
)
def test_the_column_settles_the_decimal_mark(cells, decimal, expected):
    assert read_numbers(cells, decimal) == expected


@pytest.mark.parametrize("cells", [["5.431", "4.212", "3,9"], ["1,234", "0.5"]])
def test_a_mistyped_mark_makes_nothing_a_thousand_times_larger(cells):
    assert "--decimal" in read_numbers(cells)[0]


def test_points_between_semicolons_may_group_thousands(tmp_path, cifs):
    table = write(tmp_path / "t.csv", "id;y\n007;1.234\nb;987\n")
    assert "may be 1.234 or 1234" in read_table(table, "y", cifs).error[0]
    assert read_table(table, "y", cifs, Layout(decimal=",")).target.tolist() == [1234, 987]
    assert read_table(write(table, "id;y\n007;1.234\nb;0.987\n"), "y", cifs).target.tolist() == [1.234, 0.987]


def test_an_id_copied_with_a_no_break_space_finds_its_file(tmp_path, cifs):
    assert read_table(write(tmp_path / "t.csv", "id,y\nü\xa03,1\n"), "y", cifs).formula.tolist() == ["K"]


@pytest.mark.parametrize("cell", ["1,234", "10²", "<0.1", "1-2", "5%", "nan", "1e999", "(1.5)", True, None])
def test_no_number_is_guessed(cell):
    assert isinstance(read_numbers([cell])[0], str)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False)))
def test_numbers_round_trip(numbers):
    assert read_numbers(list(map(repr, numbers))) == numbers


@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\ufeff")),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_unicode_text_is_never_taken_for_another_encoding(text, encoding):
    assert open_text(f"{text},1\n".encode(encoding), newline="").read() == f"{text},1\n"
