"""Each batch interface on 1000 structures of 2 to 20 sites."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pandas as pd
from matminer.featurizers.base import MultipleFeaturizer
from sklearn.pipeline import make_pipeline

from .inputs import MATMINER, MATRICES, crystals, dscribe_calls, mixed_sizes, our_input
from .timing import Call, Row, beside, fastest


def structure_frame(entries: list[Any]) -> pd.DataFrame:
    return pd.DataFrame({"structure": pd.Series(entries, dtype=object)})


def multiple_call(featurizers: list[Any], entries: list[Any], by_entry: bool, n_jobs: int) -> Call:
    """``MultipleFeaturizer.featurize_dataframe``, fitted."""
    frame = structure_frame(entries)
    multiple = MultipleFeaturizer(featurizers, iterate_over_entries=by_entry).fit(frame.structure)
    multiple.set_n_jobs(n_jobs)
    return partial(multiple.featurize_dataframe, frame, "structure", pbar=False)


def interface_calls(make: Callable[[], Any], entries: list[Any]) -> dict[str, Call]:
    """The batch interfaces of a featurizer that needs no ``fit``."""
    frame, featurizer = structure_frame(entries), make()
    return {
        "featurize_many": partial(featurizer.featurize_many, frame.structure, pbar=False),
        "featurize_dataframe": partial(featurizer.featurize_dataframe, frame, "structure", pbar=False),
        "Pipeline.fit_transform": partial(make_pipeline(make()).fit_transform, frame.structure),
    }


def every_interface(make: Callable[[], Any], entries: list[Any]) -> dict[str, Call]:
    """The batch interfaces, and both modes of ``MultipleFeaturizer`` with one job."""
    return interface_calls(make, entries) | {
        f"MultipleFeaturizer, iterate_over_entries={by_entry}": multiple_call([make()], entries, by_entry, 1)
        for by_entry in (False, True)
    }


def run(quick: bool) -> Iterator[Row]:
    structures = crystals(mixed_sizes(50 if quick else 1000))
    for name, kind in MATRICES.items():
        entries = our_input(name, structures)
        peer = None if name == "Extended" else fastest(dscribe_calls(name, structures), with_memory=True)
        calls = interface_calls(partial(kind, max_sites=20), entries)
        calls["transform, sparse"] = partial(kind(max_sites=20, sparse=True).transform, entries)
        for interface, call in calls.items():
            yield beside(f"{name}, {interface}", call, peer, budget=0.2)
    some = structures[:400]
    for by_entry in (False, True):
        for n_jobs in (1, 2):
            ours_call = multiple_call(
                [MATRICES[name].from_preset("matminer") for name in MATMINER], some, by_entry, n_jobs
            )
            # matminer's own matrices fail with iterate_over_entries=False.
            theirs = multiple_call([make() for make in MATMINER.values()], some, True, n_jobs if by_entry else 1)
            job = f"MultipleFeaturizer, iterate_over_entries={by_entry}, {n_jobs} job(s)"
            yield beside(job, ours_call, fastest({"matminer's two": theirs}), budget=0.2)
