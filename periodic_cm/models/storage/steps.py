"""One file of fitted steps: a lone model, or those of a pipeline. It knows no estimator; a ``Codec`` describes each."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ... import __version__
from . import archive
from .archive import Arrays
from .state import State, pack, require, unpack

Path = str | os.PathLike[str]


class Step(NamedTuple):
    """A step as a file holds it. ``kind`` is the public name of its class, and ``name`` its name in a pipeline."""

    kind: str
    name: str
    options: State
    state: State


class Contents(NamedTuple):
    """What a file holds."""

    format: int
    steps: list[Step]
    pipeline: bool
    metadata: dict[str, Any]


class Codec(NamedTuple):
    """How one kind of step is stored.

    Attributes:
        options: For each key of the file's options, the constructor's argument. A key that a file lacks gets the
            argument's default.
        dump: Returns a fitted step's state.
        restore: Checks a state, and puts it into a step that was built from the options. It raises ``ValueError``
            for a bad one.
        migrate: Given a step of an older format and that format's number, returns it as it would be stored today.
    """

    options: Mapping[str, str]
    dump: Callable[[Any], State]
    restore: Callable[[Any, State], None]
    migrate: Callable[[Step, int], Step] = lambda step, _: step


def to_step(fitted: Any, kind: str, codec: Codec, name: str = "") -> Step:
    """Describe a fitted step."""
    check_is_fitted(fitted)
    options = {key: getattr(fitted, argument) for key, argument in codec.options.items()}
    generators = np.random.RandomState | np.random.Generator  # A generator's state is no option.
    return Step(
        kind, name, {k: None if isinstance(v, generators) else v for k, v in options.items()}, codec.dump(fitted)
    )


def from_step(step: Step, format: int, cls: type, codec: Codec) -> Any:
    """Build the fitted step that a file of the given format describes."""
    if format < archive.FORMAT:
        step = codec.migrate(step, format)
    require(step.options.keys() <= codec.options.keys(), "options")
    fitted = cls(**{codec.options[key]: value for key, value in step.options.items()})
    codec.restore(fitted, step.state)
    return fitted


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"a model file holds only numbers, text, lists and dicts, not {type(value).__name__}")


def write_steps(path: Path, steps: Sequence[Step], metadata: dict[str, Any], pipeline: bool = False) -> None:
    """Write the steps atomically."""
    if not isinstance(metadata, dict):
        raise TypeError(f"metadata must be a dict, not {type(metadata).__name__}")
    arrays: Arrays = {}
    saved = [
        {"name": step.name, "class": step.kind, "options": step.options, "state": pack(step.state, str(index), arrays)}
        for index, step in enumerate(steps)
    ]
    header = {"version": __version__, "pipeline": pipeline, "metadata": metadata, "steps": saved}
    archive.write(os.path.expanduser(path), json.loads(json.dumps(header, default=_plain)), arrays)


def _contents(header: State, arrays: Arrays) -> Contents:
    steps = []
    for index, saved in enumerate(header["steps"]):
        if header["format"] == 1:  # Its states are flat, and have no marks for their arrays.
            prefix = f"{index}."
            state = saved["state"] | {k.removeprefix(prefix): a for k, a in arrays.items() if k.startswith(prefix)}
        else:
            state = unpack(saved["state"], arrays)
        require(isinstance(saved["class"], str) and isinstance(saved["name"], str), "steps")
        steps.append(Step(saved["class"], saved["name"], saved["options"], state))
    require(steps and (header["pipeline"] or len(steps) == 1), "steps")
    require(isinstance(header["metadata"], dict), "metadata")
    return Contents(header["format"], steps, bool(header["pipeline"]), header["metadata"])


@contextmanager
def read_steps(path: Path) -> Iterator[Contents]:
    """Read a file. What goes wrong in the ``with`` block, where its steps are built, is reported as damage to it."""
    header, arrays = archive.read(os.path.expanduser(path))
    try:
        yield _contents(header, arrays)
    except archive.ModelFileError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise archive.damaged(path, error) from error
