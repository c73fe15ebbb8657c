"""From structures or prototypes to candidates that are ranked by their stability."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..atomic import scratch_folder
from ..core.options import check_count
from ..descriptors.sites.scale import scaled
from ..geometry.batch import Batch
from ..io.sources import Inputs, Layout, PathLike, as_paths, optional_path
from ..io.structures.entries import Entry
from ..io.tables.writers import check_not_input, folder_writer, table_writer
from ..io.text import InputError, suffix
from ..models.crystal.regressor import CrystalRegressor
from ..screening.hull import Hull
from ..screening.stability import Reference
from ..screening.substitution import Substitutions, parse_substitutions
from .candidates import NUMBERS, Screen, stored_cells
from .cifs import check_cif_folder, write_cifs
from .cluster import Cluster
from .hulls import own_hull, read_hull
from .loading import BUNDLED, hull_path, load_model, model_path
from .ranking import Ranking, ScreenSummary
from .streaming import compute_chunks, entry_chunks, results_folder

logger = logging.getLogger(__name__)

# Without ``top``, this many of the best are saved as CIFs.
DEFAULT_CIFS = 1000
# Up to this ``top``, band gaps are computed after the ranking, for only the rows that stay.
LATE_GAPS = 20_000
CHUNK_SITES = 20_000


def _energy_model(model: Any, file: Path | None) -> CrystalRegressor:
    model = load_model(file) if file else deepcopy(model)
    if not isinstance(model, CrystalRegressor) or not hasattr(model, "predictor_"):
        raise ValueError("screening needs a fitted CrystalRegressor; train one with --unrelaxed")
    metadata = getattr(model, "metadata_", {})
    is_other = metadata.get("target") in BUNDLED[1:]
    if is_other or model.per_site or model.extensive or model.columns_ or model.predictor_.n_targets != 1:
        raise ValueError(
            "screening needs a model of one target, the formation energy in eV/atom, from structures alone"
        )
    if description := metadata.get("description"):
        logger.info("Model: %s", description)
    if not model.unrelaxed:
        logger.warning("The model was trained without --unrelaxed, so it is right only for relaxed structures.")
    return model


def _reference(
    hull: Hull | PathLike | None, column: str | None, decimal: str | None, model_file: Path | None
) -> Reference:
    if hull is not None:
        return Reference(hull if isinstance(hull, Hull) else read_hull(hull, column, decimal))
    if column is not None:
        raise InputError("--hull-column needs --hull")
    if model_file is None or not hull_path(model_file).exists():
        raise InputError("this model has no hull of its own; give a table of its kind of energies with --hull")
    return own_hull(hull_path(model_file))


def _substitute(job: Screen, chunks: Iterable[list[Entry]], options: list[str]) -> Iterator[range]:
    """Give the job its prototypes, and return the ranges of their candidates."""
    if not (parts := list(map(job.read, chunks))):
        return iter(())
    batch, frame = Batch.concatenate([p.batch for p in parts]), pd.concat([p.frame for p in parts], ignore_index=True)
    if len(batch.errors) == len(batch):
        raise InputError(f"no prototype can be used; {frame['source'][0]}: {batch.errors[0]}")
    job.substitutions, job.prototypes = Substitutions(batch, frame["source"].tolist(), options), frame
    if len(job.substitutions) > 100_000:
        job.reference.hull.reduce()
    return (range(*span) for span in job.substitutions.ranges(CHUNK_SITES))


def _finished(block: pa.Table, ranking: Ranking, job: Screen, gap_model: Any, cifs: Path | None) -> pa.Table:
    """Lay out a block of ranked rows, with the band gaps that were left for now, and save its CIFs."""
    summary, first = ranking.summary, block["rank"][0].as_py()
    numbers, good = {name: block[name] for name in NUMBERS}, block.slice(0, max(0, summary.ranked - first))
    if len(good) and job.gap_model is None:
        gaps = np.r_[gap_model.predict(stored_cells(good)), np.full(len(block) - len(good), np.nan)]
        numbers["band_gap"] = pa.array(gaps, from_pandas=True)
    wanted = min(summary.ranked, ranking.top or DEFAULT_CIFS)
    if cifs is not None and len(best := good.slice(0, max(0, wanted - first))):
        batch, ranks = stored_cells(best), [f"{first + row + 1:0{len(str(wanted))}}" for row in range(len(best))]
        batch = scaled(batch, job.model.predict_scale(batch)) if job.model.unrelaxed else batch
        write_cifs(cifs, batch, ranks, best["formula"].to_pylist(), best["source"].to_pylist())
        summary.written += len(best)
    leading = ranking.text.leading(block, {*NUMBERS, "note"})
    return pa.table(leading | numbers | {"error": block["error"], "note": block["note"]})


def screen_files(
    inputs: Inputs,
    output: PathLike | None = None,
    *,
    substitute: str | Iterable[str] = (),
    hull: Hull | PathLike | None = None,
    hull_column: str | None = None,
    model: Any = None,
    top: int | None = None,
    write: PathLike | None = None,
    disorder: str | None = None,
    keep_columns: bool = False,
    layout: Layout | None = None,
    cluster: Cluster | None = None,
    progress: bool = False,
) -> ScreenSummary:
    """Write the distinct candidates, lowest ``e_above_hull`` first, and then the rows that failed.

    The columns are ``source``, ``formula``, ``formation_energy``, ``std``, ``e_above_hull``, ``p_stable``,
    ``band_gap``, ``error`` and ``note``.

    Args:
        inputs: The candidates or, with ``substitute``, their prototypes.
        substitute: Texts such as ``"Sr=Ca,Ba"``. Several give every combination.
        hull: A ``Hull``, or a table of formulas or structures with formation energies in eV/atom. ``None`` is the hull
            of the bundled model's predictions for the known crystals.
        hull_column: That table's column of energies, if its name does not tell.
        model: A ``CrystalRegressor`` of formation energies or its file, in place of the bundled one. It needs ``hull``.
        top: Keep only this many of the best.
        write: A folder in which to save those, or else the best 1000, as CIFs at their predicted volumes.

    The other arguments are those of ``predict_files``.
    """
    given, layout = as_paths(inputs), layout or Layout()
    path, cifs = optional_path(output), optional_path(write)
    parse_substitutions(options := [substitute] if isinstance(substitute, str) else list(substitute))
    if top is not None:
        check_count("top", top, 10**12)
    if cifs is not None:
        check_cif_folder(cifs)
        if path is not None and cifs.resolve().is_relative_to(path.resolve()):
            raise InputError(f"the CIFs cannot go into the output {path}; choose another folder")
    file = model_path(model) if model is None or isinstance(model, str | os.PathLike) else None
    check_not_input(path, [*given, file, *(as_paths(hull) if isinstance(hull, str | os.PathLike) else [])])
    model, reference = _energy_model(model, file), _reference(hull, hull_column, layout.decimal, file)
    model.set_params(disorder=disorder or model.disorder, **({"n_jobs": 1} if cluster else {}))
    gap_model = load_model("band_gap").set_params(disorder=model.disorder, n_jobs=model.n_jobs)
    late = top is not None and top <= LATE_GAPS
    job = Screen(
        model, None if late else gap_model, reference, layout.sites_as_listed, keep_columns, late or bool(cifs)
    )
    summary, partitioned = ScreenSummary(), cluster and path and suffix(path) in (".parquet", "")
    with ExitStack() as stack:
        if cifs is not None and path is not None and path.resolve().parent == cifs.resolve():
            cifs.mkdir(parents=True, exist_ok=True)
        save = stack.enter_context(folder_writer(path) if partitioned and path else table_writer(path))
        folder = stack.enter_context(results_folder(path, resumable=cluster is not None))
        chunks: Iterable[Any] = entry_chunks(given, layout, path, keep_columns)
        chunks = _substitute(job, chunks, options) if options else chunks
        ranking = Ranking(compute_chunks(Screen.compute, job, chunks, folder, cluster, summary, progress), top, summary)
        blocks = ranking.blocks(stack.enter_context(scratch_folder(folder)))
        save(_finished(block, ranking, job, gap_model, cifs) for block in blocks)
    return summary
