"""The command line, timed as whole processes, beside a pymatgen and matminer script that does the same job.

Memory is each process's peak resident size.
"""

import csv
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import islice, product
from pathlib import Path

import numpy as np
from pymatgen.core import Element, Structure

from periodic_cm import SineMatrix
from periodic_cm.datasets import load_mp3938
from periodic_cm.workflows import featurize_files

from .timing import Row, compare

COMMAND = [sys.executable, "-m", "periodic_cm.cli"]
FEATURIZE = [*COMMAND, "featurize", "--featurizer", "sine"]

# One process: matminer's pool is slower than none on this job.
PEER = """
import sys, warnings
from pathlib import Path
import pandas as pd
from matminer.featurizers.structure import SineCoulombMatrix
from pymatgen.core import Structure

warnings.simplefilter("ignore")
source = Path(sys.argv[1])
if source.is_dir():
    frame = pd.DataFrame({"source": sorted(source.iterdir())})
    frame["structure"] = frame["source"].map(Structure.from_file)
else:
    frame = pd.read_csv(source)
    frame["structure"] = frame["structure"].map(lambda text: Structure.from_str(text, "poscar"))
featurizer = SineCoulombMatrix()
featurizer.set_n_jobs(1)
featurizer.fit_featurize_dataframe(frame, "structure", pbar=False).drop(columns="structure").to_csv(sys.argv[2])
"""

# A child's peak starts at the size of its parent, so a small process stands between.
_METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.perf_counter() - start, peak / 1e6)
"""


def measure(*command: object, repeats: int = 1) -> tuple[float, float]:
    """Return the wall time in seconds and the peak memory in MB of the fastest run."""
    results = []
    for _ in range(repeats):
        done = subprocess.run([sys.executable, "-c", _METER, *map(str, command)], capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        seconds, memory = map(float, done.stdout.split())
        results.append((seconds, memory))
    return min(results)


def poscars() -> Iterator[str]:
    """Yield random triclinic crystals of 2 to 8 sites and two elements, without end."""
    rng, symbols = np.random.default_rng(0), [Element.from_Z(z).symbol for z in range(19, 36)]
    corners = np.array(list(product([0, 0.5], repeat=3)))
    while True:
        count, (first, second) = int(rng.integers(2, 9)), rng.choice(len(symbols), 2, replace=False)
        vectors = np.vstack([5 * np.eye(3) + rng.random((3, 3)), corners[:count] + 0.1 * rng.random((count, 3))])
        lines = ["{:.8f} {:.8f} {:.8f}".format(*vector) for vector in vectors.tolist()]
        species = [f"{symbols[first]} {symbols[second]}", f"1 {count - 1}", "Direct"]
        yield "\n".join(["random", "1.0", *lines[:3], *species, *lines[3:], ""])


def cif_folder(folder: Path, count: int) -> Path:
    """Write that many crystals as one CIF each."""
    if not (path := folder / f"cifs-{count}").exists():
        path.mkdir()
        for number, text in enumerate(islice(poscars(), count)):
            Structure.from_str(text, "poscar").to(str(path / f"{number}.cif"))
    return path


def table(folder: Path, count: int) -> Path:
    """Write that many crystals as a CSV column of POSCAR text."""
    with (path := folder / f"table-{count}.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([text] for text in ["structure", *islice(poscars(), count)])
    return path


def predicting(folder: Path, count: int, repeats: int = 1) -> Row:
    """With the bundled model."""
    measured = measure(*COMMAND, "predict", cif_folder(folder, count), repeats=repeats)
    return Row(f"periodic-cm predict, {count:,} CIF{'s' * (count > 1)}", *measured)


def start_up(folder: Path, repeats: int) -> Iterator[Row]:
    """What a user waits for on the smallest jobs, with kernels cached."""
    yield Row("periodic-cm --help", *measure(*COMMAND, "--help", repeats=repeats))
    importing = [sys.executable, "-c", "import matminer.featurizers.base"]
    yield Row("python -c 'import matminer.featurizers.base'", *measure(*importing, repeats=repeats))
    yield predicting(folder, 1, repeats)


def beside_peer(source: Path, what: str, repeats: int = 1) -> Row:
    """Both read the source and write the sine matrix's eigenvalues to CSV."""
    output = source.with_name("features.csv")
    ours = measure(*FEATURIZE, source, "--vector", "eigenvalues", "-o", output, repeats=repeats)
    theirs = measure(sys.executable, "-c", PEER, source, output, repeats=repeats)
    return Row(f"periodic-cm featurize, {what}", *ours, "pymatgen and matminer script", *theirs)


def to_parquet(folder: Path, count: int) -> Row:
    """Memory should not grow with the count, and time no faster than it."""
    measured = measure(*FEATURIZE, table(folder, count), "-o", folder / "features.parquet")
    return Row(f"periodic-cm featurize, {count:,} rows to Parquet", *measured)


def cif_table(folder: Path, count: int) -> Row:
    """In this process and on one thread: bundled crystals go from CIF text in a CSV to sine matrices in Parquet."""
    with warnings.catch_warnings(action="ignore"):  # pymatgen's, about rounding and noble gases
        texts = [structure.to(fmt="cif") for structure in load_mp3938()["structure"][:count]]
        with (path := folder / "cifs.csv").open("w", newline="") as stream:
            csv.writer(stream).writerows([text] for text in ["structure", *texts])
        ours = partial(featurize_files, path, SineMatrix(n_jobs=1), folder / "features.parquet")
        ours()  # loads the kernels
        peers = {"pymatgen, only parsing": lambda: [Structure.from_str(text, "cif") for text in texts]}
        return compare(f"featurize_files, {count:,} rows of CIF text", ours, peers)


def run(quick: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if quick:  # every other row costs seconds of imports
            yield Row("periodic-cm --help", *measure(*COMMAND, "--help"))
            yield to_parquet(folder, 100)
            return
        yield from start_up(folder, repeats=3)
        yield beside_peer(cif_folder(folder, 1), "1 CIF", repeats=2)
        yield beside_peer(cif_folder(folder, 2000), "2,000 CIFs")
        yield beside_peer(table(folder, 10_000), "10,000 rows of POSCAR text")
        yield cif_table(folder, 3938)
        yield predicting(folder, 2000)
        yield from (to_parquet(folder, count) for count in (40_000, 400_000))
