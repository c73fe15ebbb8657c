"""The files of simulation codes, through ASE. Only listed formats reach it, since others unpickle or run programs."""

import io
import mmap
import re
import tempfile
import warnings
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from ..text import InputError, encoding_of, open_bytes, plain_name
from .sites import Parsed, build, check_site_count, whole

MAX_FILE_BYTES = 2**30  # unpacked

_NAMES = {
    "vasp-xml": r"vasprun.*\.xml",
    "vasp-out": r"outcar",
    "vasp-xdatcar": r"xdatcar",
    "traj": r"\.traj$",
    "db": r"\.db$",
    "espresso-in": r"\.pwi$",
    "espresso-out": r"\.pwo$",
    "castep-cell": r"\.cell$",
    "castep-castep": r"\.castep$",
    "castep-geom": r"\.geom$",
    "aims": r"geometry\.in(?:\.next_step)?$",
    "res": r"\.res$",
    "xsf": r"\.xsf$",
}
_CONTENTS = {
    "vasp-xml": r"<modeling>",
    "vasp-out": r"\A\s*+vasp\.[0-9]",
    "vasp-xdatcar": r"^Direct configuration=",
    "espresso-out": r"^ *+Program PWSCF",
    "espresso-in": r"(?i:^[ \t]*+&system\b)",
    "castep-cell": r"(?i:^[ \t]*+%block[ \t]++(?:lattice|positions)_)",
    "aims-output": r"^ *+Invoking FHI-aims",
    "aims": r"^[ \t]*+(?:lattice_vector|atom|atom_frac)[ \t]++[-+.0-9]",
}
# What ASE would pass over, and so read as another crystal.
_IGNORED = {
    "res": (r"(?im)^[ \t]*+(?:SYMM|FVAR|LATT[ \t]++(?!-1\b))", "symmetry or SHELX refinement cards"),
    "castep-cell": (r"(?im)^[^#!\n]*?\bmixture", "mixed sites"),
}


def other_format_of_name(path: Path) -> str | None:
    """Return the format that a file's name announces."""
    name = plain_name(path).lower()
    return next((kind for kind, pattern in _NAMES.items() if re.search(pattern, name)), None)


def other_format_of_text(text: str) -> str | None:
    """Return the format that a file starts like."""
    return next((kind for kind, pattern in _CONTENTS.items() if re.search(pattern, text, re.MULTILINE)), None)


class _Ending(io.TextIOWrapper):
    """Stops a parser that would wait for ever for a line that a cut file lacks."""

    misses = 0

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        line = super().readline(size)
        self.misses = 0 if line else self.misses + 1
        if self.misses > 1000:
            raise InputError("the file ends too early; was the calculation cut short?")
        return line


def _res_atoms(text: str) -> Any:
    from ase.io.res import Res

    if max(map(len, text.split())) > 100:  # ASE's pattern takes quadratic time in a word's length
        raise InputError("the file has a word of over 100 characters; is it a .res file?")
    atoms, (listed, end, _) = Res.from_string(text).atoms, text.partition("SFAC")[2].partition("\nEND")
    shares = [line.split()[5:6] for line in listed.splitlines()[1:] if line.strip()]
    if not end or len(shares) != len(atoms) or any(float(share[0]) != 1 for share in shares if share):
        raise InputError("the file is cut short, or has lines that are not fully occupied sites; convert it to CIF")
    return atoms


def _frames(path: Path, kind: str) -> Generator[Any, None, None]:
    from ase.db import connect
    from ase.io.formats import ioformats

    if kind == "db":
        for row in connect(path, type="db").select(include_data=False):
            atoms = row.toatoms()
            atoms.info |= {"index": row.id} | row.key_value_pairs
            yield atoms
        return
    with path.open("rb") as raw:
        if kind == "traj":  # Reading from a map ends with the file, whatever length a damaged one announces.
            with mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
                yield from ioformats[kind].read(mapped, slice(None))
            return
        stream: Any = _Ending(raw, encoding_of(raw), "replace")
        if kind in _IGNORED:
            if re.search(_IGNORED[kind][0], text := stream.read()):
                raise InputError(f"the file has {_IGNORED[kind][1]}, which are not read; convert it to CIF")
            stream.seek(0)
        if kind == "res":  # AIRSS packs many structures into one file
            yield from (_res_atoms(part) for part in re.split("(?m)^(?=TITL)", text) if "CELL" in part)
        else:
            # With any other tolerance, ASE looks for CASTEP and runs it.
            options = {"calculator_args": {"keyword_tolerance": 3}} if kind == "castep-cell" else {}
            yield from ioformats[kind].read(stream, *[slice(None)] * (not ioformats[kind].single), **options)


def parse_atoms(atoms: Any) -> Parsed:
    """Read one frame, with its keys, its calculation's results and its arrays."""
    check_site_count(len(atoms))
    results = dict(getattr(atoms.calc, "results", {}))
    arrays = {name: array for name, array in atoms.arrays.items() if name not in ("numbers", "positions")}
    arrays |= {
        name: np.asarray(results[name]) for name in ("energies", "charges", "magmoms", "forces") if name in results
    }
    scalars = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in (atoms.info | results).items()
        if np.isscalar(value)
    }
    sites = list(map(whole, atoms.get_chemical_symbols()))
    if shares := atoms.info.get("occupancy"):  # ASE shows a mixed site as its main element
        kinds = atoms.arrays.get("spacegroup_kinds", atoms.get_tags())
        mixed = [[(whole(name)[0][0], share) for name, share in shares.get(str(kind), {}).items()] for kind in kinds]
        sites = [tuple(mixture) or site for mixture, site in zip(mixed, sites, strict=True)]
    return build(sites, atoms.positions.copy(), atoms.cell.array.copy(), False, atoms.pbc, scalars | arrays)


def read_frames(path: Path, kind: str) -> Iterator[Any]:
    """Yield the ``ase.Atoms`` of a file."""
    too_large = InputError(f"the file holds more than {MAX_FILE_BYTES / 2**30:g} GB; convert it to extended xyz")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise too_large
    # ASE gets a copy: it writes to a database that it opens, and reads the files beside an OUTCAR.
    with tempfile.TemporaryDirectory() as folder:
        with open_bytes(path) as source, (copy := Path(folder, "copy")).open("wb") as target:
            while piece := source.read(2**20):
                if target.write(piece) and target.tell() > MAX_FILE_BYTES:
                    raise too_large
        with closing(_frames(copy, kind)) as frames:
            while True:
                with warnings.catch_warnings(action="ignore"):
                    if (atoms := next(frames, None)) is None:
                        return
                yield atoms
