"""A mutation fuzzer for the readers and the model loader: ``python -m tests.io.fuzz --seconds 300 [KIND...]``.

A finding is an exception that a command would not explain, a warning, a number that is not finite in a row without an
error, or a case that passes the caps on time and memory. Each is saved under ``--findings``, named by its seed.
"""

import argparse
import gzip
import io
import logging
import random
import re
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
import warnings
import zipfile
import zlib
from collections import Counter
from pathlib import Path

import ase.io
import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

import periodic_cm
from periodic_cm.io import InputError, read_table
from periodic_cm.workflows import featurize_files, predict_files
from periodic_cm.workflows.representations import ENVIRONMENT, NAMES, make_featurizer

from .calculations import TEXTS, extended_xyz, frames, write_database
from .samples import MIXED, ROCK_SALT, SITE_TAGS, WATER, cif, poscar, text_of, triclinic

SECONDS_PER_CALL = 3  # of CPU; no case is larger than a few MB
EXTRA_MEMORY = 2**30
FEATURIZERS = [
    make_featurizer(name, disorder="average", **{} if name == ENVIRONMENT else {"output": "eigenvalues"})
    for name in NAMES
]

_HIDDEN = re.compile(r"MemoryError|\(\w+Warning")  # findings that the readers would report as a damaged file

_WORDS = (
    *(b"", b"?", b".", b"0", b"-1", b"1e308", b"1e-320", b"nan", b"inf", b"99999999999999999999", b"1/0", b"(", b"'"),
    *(b'"', b"\n", b"\n;", b"\r", b" ", b"\0", b"\xff", b"#", b",", b"loop_", b"data_", b"null", b"true", b"[]", b"{}"),
    *(b"[", b"Og", b"D", b"=", b"\\ud800", "²".encode(), b"NaN", b"Infinity", b"100000", b"1e-6", b"9e8"),
    b"../",
)


def _long_run(data, rng):
    """Lengthen one word, which shows up work that grows faster than the input."""
    start, stop = rng.choice([match.span() for match in re.finditer(rb"[\w.+-]+|\W", data[:20_000])])
    word = rng.choice([data[start:stop], data[stop - 1 : stop], b"0", b" ", b"\n", rng.choice(_WORDS)])
    unit = rng.choice([word, word, word + b" ", b" " + word + b"a"])
    run = unit * (rng.choice([20, 2_000, 200_000, 200_000]) // (len(unit) + 1) + 2)
    return data[: rng.choice([start, stop])] + run + data[rng.choice([start, stop]) :]


def _mutated(data, rng):
    if rng.random() < 0.3:
        return _long_run(data, rng)
    for _ in range(rng.choice([1, 1, 2, 4])):
        spans = [match.span() for match in re.finditer(rng.choice([rb"[\w.+-]+", rb".*\n", rb"\W"]), data[:20_000])]
        start, stop = rng.choice(spans or [(0, 0)])
        piece, action = data[start:stop], rng.random()
        if action < 0.55:
            piece = rng.choice(_WORDS)
        elif action < 0.75:
            piece = data[slice(*rng.choice(spans or [(0, 0)]))]
        elif action < 0.9:
            piece = rng.randbytes(len(piece))
        else:
            piece, stop = b"", len(data)
        data = data[:start] + piece + data[stop:]
    return data


def _mutated_array(data, rng):
    array = np.load(io.BytesIO(data))
    if array.dtype.kind not in "fi" or not array.size:
        return _mutated(data, rng)
    changed = array.copy()
    changed.flat[rng.randrange(array.size)] = rng.choice([0, -1, 120, *[np.nan, 6e4] * (array.dtype.kind == "f")])
    options = [changed, changed, array.ravel()[:-1], array.T, array[None], array[..., None], np.zeros_like(array)]
    with np.errstate(invalid="ignore"):
        np.save(stream := io.BytesIO(), rng.choice([*options, array.astype(rng.choice("?bqfdU"))]))
    return stream.getvalue()


def _mutated_archive(data, rng):
    """Change one member, so that the damage gets past the checksums."""
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(stream := io.BytesIO(), "w") as new:
        names = old.namelist()
        chosen = rng.choice(names + [name for name in names if re.search("sheet1|json|header|Strings", name)] * 5)
        for name in names:
            member = old.read(name)
            if name == chosen:
                is_array = member.startswith(b"\x93NUMPY") and rng.random() < 0.8
                member = (_mutated_array if is_array else _mutated)(member, rng)
            new.writestr(name, member)
    return stream.getvalue()


def _write_models(folder):
    from periodic_cm.models.model_file import save

    crystals, y = [triclinic(seed) for seed in range(6)], np.arange(6.0)
    save(make_pipeline(periodic_cm.SineMatrix(), periodic_cm.KRR()).fit(crystals, y), folder / "sine.npz")
    save(periodic_cm.CrystalRegressor(n_metrics=1, n_steps=2).fit(crystals, y), folder / "environment.npz")
    for stored in (Path(__file__).parents[1] / "models/stored").glob("format2_crystal_*.npz"):
        shutil.copy(stored, folder)


def samples(folder, kinds=()):
    """Write sound files, and return those with one of the endings by name."""
    operations = "_chemical_formula_sum 'Li O'\nloop_\n_symmetry_equiv_pos_as_xyz\n'x, y, z'\n'-x, 1/2+y, -z'"
    listed = cif(["Li1 .1(2) .2 .3 Li+", "O1 .4 .1 .7 O2-"], (*SITE_TAGS, "type_symbol"), None, extra=operations)
    texts = {"a.cif": ROCK_SALT + MIXED, "b.cif": listed, "a.vasp": poscar(), "a.json": text_of(triclinic(), "json")}
    texts["a.xyz"] = text_of(triclinic(), "extxyz") + WATER
    texts |= TEXTS | {"t.xyz": extended_xyz(2).replace("gap=", "y=")}
    texts["t.dict.csv"] = pd.DataFrame({"structure": [triclinic().as_dict()], "y": 1}).to_csv()
    ase.io.write(folder / "a.traj", list(frames(2)))
    write_database(folder / "a.db", 2)
    for name, text in texts.items():
        (folder / name).write_text(text)
    table = pd.DataFrame({"id": ["007", "b", "c"], "structure": [poscar(), "a.cif#sample", "a.vasp"], "y": [1.5, 2, 3]})
    table.to_csv(folder / "t.csv")
    table[:1].assign(T=30, phase="b").to_csv(folder / "conditions.csv")
    table.to_excel(folder / "t.xlsx")
    table.to_parquet(folder / "t.parquet", compression=None)
    table.to_json(folder / "t.json", orient="split")
    table.to_json(folder / "t.jsonl", orient="records", lines=True)
    if not kinds or any(kind.endswith("npz") for kind in kinds):
        _write_models(folder)
    return {path.name: path.read_bytes() for path in sorted(folder.iterdir()) if path.name.endswith(kinds or "")}


def case(files, seed):
    """Return the name and bytes of one damaged file."""
    rng = random.Random(seed)
    name = rng.choice(list(files))
    is_archive = name.endswith((".npz", ".xlsx"))
    data = (_mutated_archive if is_archive and rng.random() < 0.85 else _mutated)(files[name], rng)
    if not is_archive and "parquet" not in name and rng.random() < 0.05:
        return f"case-{name}.gz", _mutated(gzip.compress(data, mtime=0), rng)
    return f"case-{name}", data


def check(path, start_clock=lambda: None):
    """Use a file as the commands do. Return whether all of it was accepted."""
    output = path.with_name("output.csv")
    start_clock()
    with warnings.catch_warnings(action="error"):
        if path.suffix == ".npz":
            try:
                summary = predict_files(path.with_name("conditions.csv"), path, output)
            except ValueError:
                return False
        else:
            summary = featurize_files(path, FEATURIZERS[zlib.crc32(path.read_bytes()) % len(FEATURIZERS)], output)
            if path.name.startswith("case-t."):
                for structures in (None, path.with_name("b.cif")):
                    start_clock()
                    try:
                        read_table(path, "y", structures)
                    except InputError as error:
                        assert not _HIDDEN.search(str(error))
    start_clock()
    assert not _HIDDEN.search(output.read_text())
    rows = pd.read_csv(output, low_memory=False)
    assert len(rows) == summary.rows > 0
    numbers = "^p_" if rows.columns.str.startswith("p_").any() else "eig|singular|environment|prediction|std"
    assert np.isfinite(rows[rows.error.isna()].filter(regex=numbers).to_numpy(float)).all()
    return not summary.failed


class _TooSlow(BaseException):
    """Not an ``Exception``, which the readers would turn into an error row."""


def _too_slow(*_):
    raise _TooSlow


def main():
    import psutil  # comes with the dask extra

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", help="endings of the samples to use, such as cif or npz")
    parser.add_argument("--seconds", type=float, default=300, help="CPU time")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--findings", type=Path, default=Path("fuzz-findings"))
    logging.disable()
    options, counts = parser.parse_args(), Counter()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files = samples(folder, tuple(options.kinds))
        for featurizer in FEATURIZERS:  # compiles the kernels before the caps apply
            featurize_files(folder / "a.cif", featurizer, folder / "output.csv")
        for name in files:
            check(folder / name)
        cap = psutil.Process().memory_info().vms + EXTRA_MEMORY
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        signal.signal(signal.SIGPROF, _too_slow)
        seed, end = options.seed, time.process_time() + options.seconds
        while time.process_time() < end:
            name, data = case(files, seed)
            (folder / name).write_bytes(data)
            try:
                accepted = check(folder / name, lambda: signal.setitimer(signal.ITIMER_PROF, SECONDS_PER_CALL))
                counts["accepted" if accepted else "refused"] += 1
            except (Exception, _TooSlow) as error:
                signal.setitimer(signal.ITIMER_PROF, 0)
                counts["findings"] += 1
                options.findings.mkdir(exist_ok=True)
                (options.findings / f"{seed}-{name}").write_bytes(data)
                place = traceback.extract_tb(error.__traceback__)[-2:]
                print(
                    seed, name, repr(error)[:200], *(f"{Path(f.filename).name}:{f.lineno}" for f in place), flush=True
                )
            signal.setitimer(signal.ITIMER_PROF, 0)
            seed += 1
    print(f"{seed - options.seed:,} cases: {dict(counts)}")
    return int(counts["findings"] > 0)


if __name__ == "__main__":
    sys.exit(main())
