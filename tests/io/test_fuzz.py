"""What the fuzzer found, and a short run of it."""

from collections import Counter
from itertools import chain, repeat

import pytest

from periodic_cm import KRR
from periodic_cm.io import InputError, text
from periodic_cm.io.structures.entries import split
from periodic_cm.models import model_file
from periodic_cm.models.storage import archive

from . import fuzz


@pytest.mark.parametrize("kind", ["cif", "poscar", "xyz"])
def test_endless_blank_lines_are_refused_by_their_count(monkeypatch, kind):
    monkeypatch.setattr(text, "MAX_STRUCTURE_LINES", 100)
    with pytest.raises(InputError, match="lines for one structure"):
        list(split("a", kind, chain(["3\n"], repeat("\n", 200))))


def test_a_long_trajectory_is_not_past_that_limit(monkeypatch):
    monkeypatch.setattr(text, "MAX_STRUCTURE_LINES", 100)
    assert len(list(split("a", "xyz", ["1\n", "\n", "H 0 0 0\n"] * 2000))) == 2000


def test_a_column_of_numbers_is_not_millions_of_frames():
    with pytest.raises(InputError, match="have no atoms"):
        list(split("a", "xyz", repeat("4\n", 10_000)))


def test_a_model_whose_rows_end_before_they_start_is_refused(tmp_path):
    path = tmp_path / "model.npz"
    model_file.save(KRR(sigma=1.0, alpha=0.1).fit([[1.0], [2.0], [3.0]], [1.0, 2.0, 3.0]), path)
    header, arrays = archive.read(path)
    arrays["0.starts"][-1] = 0
    archive.write(path, header, arrays)
    with pytest.raises(model_file.ModelFileError, match="damaged"):
        model_file.load(path)


def test_damaged_files_are_read_or_explained(tmp_path):
    files, outcomes = fuzz.samples(tmp_path), Counter()
    for seed in range(150):
        name, data = fuzz.case(files, seed)
        if len(data) < 50_000:
            (tmp_path / name).write_bytes(data)
            outcomes[fuzz.check(tmp_path / name)] += 1
    assert min(outcomes[True], outcomes[False]) > 10
