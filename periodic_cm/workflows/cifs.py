"""Saving ranked candidates as CIFs."""

import json
import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

from pymatgen.core import Structure

from ..geometry.batch import Batch
from ..io.text import InputError

_NAME = re.compile(r"[0-9]+_[A-Za-z0-9.]*\.cif", re.IGNORECASE)


def check_cif_folder(folder: Path) -> None:
    """Refuse a folder that cannot be written, or in which a new ranking would be mixed up with an earlier one."""
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise InputError(f"cannot write CIFs to {folder}: {existing} is not a folder")
    if not os.access(existing, os.W_OK):
        raise InputError(f"cannot write CIFs to {folder}: permission denied")
    if folder.is_dir() and (earlier := sorted(filter(_NAME.fullmatch, os.listdir(folder)))):
        raise InputError(f"{folder} holds ranked CIFs already, such as {earlier[0]}; move them, or choose a new folder")


def _structure(batch: Batch, row: int) -> Structure:
    sites = range(batch.offsets[row], batch.offsets[row + 1])
    species = [dict(batch.mixtures.get(site, [(int(batch.charges[site]), 1.0)])) for site in sites]
    return Structure(batch.lattices[row], species, batch.positions[sites], coords_are_cartesian=True, to_unit_cell=True)


def write_cifs(
    folder: Path, batch: Batch, ranks: Sequence[str], formulas: Sequence[str], sources: Sequence[str]
) -> None:
    """Write ``RANK_FORMULA.cif`` for each row, with its source in a comment. No file is replaced."""
    from pymatgen.io.cif import CifWriter

    folder.mkdir(parents=True, exist_ok=True)
    for row, (rank, formula, source) in enumerate(zip(ranks, formulas, sources, strict=True)):
        with warnings.catch_warnings(action="ignore"):  # about the noble gases' electronegativity
            text = str(CifWriter(_structure(batch, row)))
        with (folder / f"{rank}_{re.sub('[^A-Za-z0-9.]', '', formula)[:80]}.cif").open("x", encoding="ascii") as file:
            file.write(f"# source: {json.dumps(source[-300:])}\n{text}")
