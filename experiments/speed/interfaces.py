"""Each batch interface on 1000 structures of 2 to 20 sites."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd
from matminer.featurizers.base import MultipleFeaturizer
from sklearn.pipeline import make_pipeline

from .inputs import MATMINER, MATRICES, crystals, dscribe_calls, mixed_sizes, our_input
from .timing import Call, Row, beside, fastest


def _frame(entries: list[Any]) -> pd.DataFrame:
    return pd.DataFrame({"structure": pd.Series(entries, dtype=object)})


def _multiple(featurizers: list[Any], frame: pd.DataFrame, by_entry: bool, n_jobs: int) -> Call:
    multiple = MultipleFeaturizer(featurizers, iterate_over_entries=by_entry).fit(frame.structure)
    multiple.set_n_jobs(n_jobs)
    return partial(multiple.featurize_dataframe, frame, "structure", pbar=False)


def run(quick: bool) -> Iterator[Row]:
    structures = crystals(mixed_sizes(50 if quick else 1000))
    for name, kind in MATRICES.items():
        frame, ours = _frame(our_input(name, structures)), kind(max_sites=20)
        peer = None if name == "Extended" else fastest(dscribe_calls(name, structures), with_memory=True)
        calls = {
            "featurize_many": partial(ours.featurize_many, frame.structure, pbar=False),
            "featurize_dataframe": partial(ours.featurize_dataframe, frame, "structure", pbar=False),
            "Pipeline.fit_transform": partial(make_pipeline(kind()).fit_transform, frame.structure),
            "transform, sparse": partial(kind(max_sites=20, sparse=True).transform, frame.structure),
        }
        for interface, call in calls.items():
            yield beside(f"{name}, {interface}", call, peer, 2, budget=0.2)
    frame = _frame(structures[:400])
    for by_entry in (False, True):
        for n_jobs in (1, 2):
            ours_call = _multiple(
                [MATRICES[name].from_preset("matminer") for name in MATMINER], frame, by_entry, n_jobs
            )
            # matminer's own matrices fail with iterate_over_entries=False.
            theirs = _multiple([make() for make in MATMINER.values()], frame, True, n_jobs if by_entry else 1)
            job = f"MultipleFeaturizer, iterate_over_entries={by_entry}, {n_jobs} job(s)"
            yield beside(job, ours_call, fastest({"matminer's two": theirs}), 2, budget=0.2)
