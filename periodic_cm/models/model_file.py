"""Saving and loading the models of crystals, ``KRR``, and pipelines of a featurizer, a scaler and ``KRR``.

A file holds numbers and JSON, never code. Only the classes named in ``CODECS`` are built from it.
"""

from importlib import import_module
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from .crystal.storage import CODECS as CRYSTAL_CODECS
from .krr.storage import CODEC as KRR_CODEC
from .storage.archive import ModelFileError
from .storage.state import require
from .storage.steps import Path, from_step, read_steps, to_step, write_steps
from .storage.transformers import FEATURIZERS, SCALER, feature_count

__all__ = ["ModelFileError", "load", "save"]

CODECS = CRYSTAL_CODECS | FEATURIZERS | {"KRR": KRR_CODEC, "StandardScaler": SCALER}


class LoadedPipeline(Pipeline):
    """A pipeline whose ``metadata_`` is its last step's, so that a new fit drops it."""

    @property
    def metadata_(self) -> dict[str, Any]:
        """What the file said about the fit."""
        return self.steps[-1][1].metadata_

    @metadata_.setter
    def metadata_(self, metadata: dict[str, Any]) -> None:
        self.steps[-1][1].metadata_ = metadata


def _class(kind: str) -> type:
    # The package imports its public classes on demand, which spares most loads matminer's slow import.
    return StandardScaler if kind == "StandardScaler" else getattr(import_module("..", __package__), kind)


def _kind(step: Any) -> str:
    name = type(step).__name__
    return name if name in CODECS and type(step) is _class(name) else ""


def _is_savable(kinds: list[str], pipeline: bool) -> bool:
    if not pipeline:
        return kinds[0] in CRYSTAL_CODECS or kinds[0] == "KRR"
    return bool(kinds) and kinds[0] in FEATURIZERS and kinds[1:] in (["KRR"], ["StandardScaler", "KRR"])


def save(model: Any, path: Path, metadata: dict[str, Any] | None = None) -> None:
    """Write a fitted model to ``path``, atomically. ``metadata`` is a dict for JSON; by default, the loaded one."""
    pipeline = type(model) in (Pipeline, LoadedPipeline)
    named = model.steps if pipeline else [("", model)]
    if not _is_savable([_kind(step) for _, step in named], pipeline):
        raise TypeError(
            f"only a {', a '.join(CRYSTAL_CODECS)}, a KRR, or a Pipeline of a periodic_cm featurizer, optionally "
            f"StandardScaler, and KRR can be saved, not {model!r}"
        )
    steps = [to_step(step, _kind(step), CODECS[_kind(step)], name) for name, step in named]
    if pipeline:  # Columns' names pass from step to step only by set_output, which is not saved.
        steps[-1].state["names"] = None
    write_steps(path, steps, getattr(model, "metadata_", {}) if metadata is None else metadata, pipeline)


def load(path: Path) -> Any:
    """Read a model that ``save`` wrote, with its ``metadata_``. A damaged or newer file raises ``ModelFileError``."""
    with read_steps(path) as (format, steps, pipeline, metadata):
        require(_is_savable([step.kind for step in steps], pipeline), "steps")
        fitted = [from_step(step, format, _class(step.kind), CODECS[step.kind]) for step in steps]
        require(all(step.n_features_in_ == feature_count(fitted[0]) for step in fitted[1:]), "number of features")
    model = LoadedPipeline([(step.name, f) for step, f in zip(steps, fitted, strict=True)]) if pipeline else fitted[0]
    model.metadata_ = metadata
    return model
