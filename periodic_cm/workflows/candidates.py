"""What screening computes for one chunk of candidates, on this machine or on a worker."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..geometry.batch import Batch
from ..io.frames import Dataset
from ..io.structures.entries import Entry
from ..io.structures.sites import formula
from ..screening.compositions import SYMBOLS, batch_amounts
from ..screening.duplicates import KEY, Keys, duplicate_keys
from ..screening.stability import Reference
from ..screening.substitution import Substitutions
from .kept import text_columns, with_kept
from .prediction import NO_LATTICE
from .rows import explained
from .streaming import chunk_bytes

NUMBERS = "formation_energy", "std", "e_above_hull", "p_stable", "band_gap"

# In eV/atom: about what rounded coordinates do to a prediction.
_SAME_ENERGY = 1e-4
_ON_OWN_HULL = "it lies on the model's own hull, so it is probably a known crystal, of which p_stable says nothing"


def formulas(batch: Batch) -> list[str | None]:
    """The formula of each row's whole cell."""
    amounts = batch_amounts(batch).tocsr()
    pairs, starts = (
        list(zip(np.take(SYMBOLS, amounts.indices).tolist(), amounts.data.tolist(), strict=True)),
        amounts.indptr,
    )
    return [formula(dict(pairs[starts[row] : starts[row + 1]])) or None for row in range(len(batch))]


def _cell_columns(batch: Batch) -> dict[str, pa.Array]:
    mixtures: list[list[Any]] = [[] for _ in range(len(batch))]
    for site, mixture in batch.mixtures.items():
        row = int(np.searchsorted(batch.offsets, site, side="right")) - 1
        mixtures[row].append([int(site - batch.offsets[row]), [[int(z), float(share)] for z, share in mixture]])
    sites = np.column_stack([batch.positions, batch.charges])
    return {
        "lattice": pa.FixedSizeListArray.from_arrays(batch.lattices.ravel(), 9),
        "sites": pa.LargeListArray.from_arrays(4 * batch.offsets, sites.ravel()),
        "mixtures": pa.array([json.dumps(each) if each else None for each in mixtures], pa.string()),
    }


def stored_cells(table: pa.Table) -> Batch:
    """The structures of some rows of results."""
    lattices, lists = (table[name].combine_chunks() for name in ("lattice", "sites"))
    sites, offsets = (
        np.array(lists.flatten()).reshape(-1, 4),
        np.append(0, np.array(lists.value_lengths()).cumsum() // 4),
    )
    mixtures = {
        int(offsets[row] + site): tuple(map(tuple, mixture))
        for row, text in enumerate(table["mixtures"].to_pylist())
        for site, mixture in json.loads(text or "[]")
    }
    positions, charges = sites[:, :3].copy(), sites[:, 3].copy()
    return Batch(np.array(lattices.flatten()).reshape(-1, 3, 3), offsets, positions, charges, mixtures)


def stored_keys(table: pa.Table) -> Keys:
    """The duplicate keys of some rows of results."""
    return np.frombuffer(b"".join(table["key"].to_pylist()), KEY)


@dataclass
class Screen:
    """A job whose chunks are lists of entries or, with ``substitutions``, ranges of candidates.

    Attributes:
        gap_model: ``None`` leaves the band gaps for later.
        keep_cells: Store the structures with the results.
        prototypes: The frame of the prototypes that ``substitutions`` holds.
    """

    model: Any
    gap_model: Any
    reference: Reference
    sites_as_listed: bool
    keep_columns: bool
    keep_cells: bool
    substitutions: Substitutions | None = None
    prototypes: pd.DataFrame | None = None

    def read(self, entries: list[Entry]) -> Dataset:
        """Parse a chunk of candidates or prototypes."""
        return with_kept([entry.parsed(self.sites_as_listed) for entry in entries], self.keep_columns)

    def _candidates(self, chunk: Any) -> Dataset:
        if self.substitutions is None or self.prototypes is None:
            return self.read(chunk)
        batch, sources = self.substitutions.block(chunk.start, chunk.stop)
        frame = self.prototypes.iloc[self.substitutions.parents(np.arange(chunk.start, chunk.stop))]
        return Dataset(batch, frame.reset_index(drop=True).assign(source=sources, formula=formulas(batch)))

    def _errors(self, batch: Batch) -> dict[int, str]:
        molecules = dict.fromkeys(np.flatnonzero(~batch.periodic).tolist(), NO_LATTICE)
        return (
            self.reference.hull.bad_rows(batch)
            | explained(self.model.bad_rows(batch), batch, self.model, "")
            | molecules
        )

    def _assess(self, batch: Batch) -> tuple[list[Any], list[str | None]]:
        described = self.model.describe(batch)
        found = self.model.assess(described)
        energy, std = np.ravel(found.mean), np.ravel(found.std)
        above = self.reference.hull.e_above_hull(batch, energy)
        gaps = np.full(len(batch), np.nan) if self.gap_model is None else self.gap_model.predict(described)
        notes = found.notes
        for row in np.flatnonzero(np.abs(above) < _SAME_ENERGY).tolist() if self.reference.error else []:
            notes[row] = "; ".join(filter(None, [notes[row], _ON_OWN_HULL]))
        return [energy, std, above, self.reference.p_stable(above, std), gaps], [note or None for note in notes]

    def compute(self, chunk: list[Entry] | range) -> bytes:
        """Compute one chunk, into an Arrow stream."""
        data = self._candidates(chunk)
        batch, frame = data.rejecting(self._errors(data.batch))
        good = frame["error"].isna().to_numpy()
        numbers, notes = np.full((len(NUMBERS), len(batch)), np.nan), np.full(len(batch), None, object)
        if good.any():
            numbers[:, good], notes[good] = self._assess(batch.take(good))
        keys = duplicate_keys(batch, self.model.n_jobs, any_scale=self.model.unrelaxed)
        columns = text_columns(frame) | {
            name: pa.array(x, from_pandas=True) for name, x in zip(NUMBERS, numbers, strict=True)
        }
        columns |= {
            "note": pa.array(notes, pa.string()),
            "key": pa.Array.from_buffers(pa.binary(KEY.itemsize), len(keys), [None, pa.py_buffer(keys.tobytes())]),
        }
        return chunk_bytes(pa.table(columns | (_cell_columns(batch) if self.keep_cells else {})))
