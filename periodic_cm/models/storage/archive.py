"""A versioned NumPy ``.npz`` of arrays and JSON, read without trusting it."""

import io
import json
import math
import os
import zipfile
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ...atomic import atomic_path

FORMAT = 2
MAX_HEADER_BYTES = 2**24
MAX_ARRAYS = 512
# The arrays may take this many times the file's size, plus the allowance. ``write`` keeps within that.
MAX_EXPANSION, ALLOWANCE = 20, 2**26

_HEADER = "model.json"
_TYPES = ("<f8", "<f4", "<f2", "<i8", "<i4", "<i2", "|i1")
Arrays = dict[str, NDArray[Any]]


class ModelFileError(ValueError):
    """A file is not a model, is damaged, or was written by a later version."""


def write(path: str | os.PathLike[str], header: dict[str, Any], arrays: Arrays) -> None:
    """Write atomically. Equal contents give equal bytes."""
    text = json.dumps({"format": FORMAT} | header, indent=1).encode()
    if len(text) > MAX_HEADER_BYTES:
        raise ValueError(f"the model's options and metadata take {len(text):,} bytes, over {MAX_HEADER_BYTES:,}")
    if len(arrays) > MAX_ARRAYS:
        raise ValueError(f"the model has {len(arrays)} arrays, and a file holds at most {MAX_ARRAYS}")
    for name, array in arrays.items():
        if array.dtype.str not in _TYPES or not np.isfinite(array).all():
            raise ValueError(f"the model's array {name} must hold finite floats or signed integers")
    small = sum(array.nbytes for array in arrays.values()) < ALLOWANCE // 2
    with atomic_path(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), text)
        for name, array in arrays.items():
            member = zipfile.ZipInfo(f"{name}.npy")
            member.compress_type = zipfile.ZIP_DEFLATED if small else zipfile.ZIP_STORED
            with archive.open(member, "w", force_zip64=True) as stream:
                npy.write_array(stream, array, version=(1, 0), allow_pickle=False)


def _content(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("it uses an unknown compression")
    with archive.open(member) as stream:
        return stream.read(member.file_size + 1)  # Without a count, zipfile inflates past the stated size.


def _array(content: bytes) -> NDArray[Any]:
    stream = io.BytesIO(content)
    if npy.read_magic(stream) != (1, 0):
        raise ValueError("an array has an unknown layout")
    shape, fortran, dtype = npy.read_array_header_1_0(stream)
    if dtype.str not in _TYPES or math.prod(shape) * dtype.itemsize != len(content) - stream.tell():
        raise ValueError("an array has the wrong type or length")
    array = np.frombuffer(content, dtype, offset=stream.tell()).reshape(shape, order="F" if fortran else "C")
    if dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError("an array holds NaN or infinity")
    return array.copy(order="C")


def read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], Arrays]:
    """Return the header and the arrays, in memory that is bounded by the file's size."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise ModelFileError(f"{path} is not a regular file: give a model file that save or train wrote")
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                members = {member.filename: member for member in archive.infolist()}
                if _HEADER not in members or members[_HEADER].file_size > MAX_HEADER_BYTES:
                    raise ValueError(f"it has no valid {_HEADER}")
                header = json.loads(_content(archive, members.pop(_HEADER)))
                if not isinstance(header, dict) or type(header.get("format")) is not int or header["format"] < 1:
                    raise ValueError("it names no format")
                if header["format"] > FORMAT:
                    raise ModelFileError(
                        f"{path} has model format {header['format']}, and this version reads up to {FORMAT}: "
                        "upgrade periodic_cm"
                    )
                size, limit = sum(m.file_size for m in members.values()), MAX_EXPANSION * os.path.getsize(path)
                if len(members) > MAX_ARRAYS or size > limit + ALLOWANCE:
                    raise ValueError("its arrays are too many or too large for a file of its size")
                return header, {name.removesuffix(".npy"): _array(_content(archive, m)) for name, m in members.items()}
        except (ModelFileError, MemoryError):
            raise
        except Exception as error:  # zipfile, zlib, json and numpy's header parser raise a dozen types between them.
            raise damaged(path, error) from error


def damaged(path: str | os.PathLike[str], cause: Exception) -> ModelFileError:
    """The error for a file that cannot be used."""
    reason = f"it lacks {cause}" if isinstance(cause, KeyError) else str(cause)
    return ModelFileError(f"{path} is damaged or is not a periodic_cm model ({reason[:200]}): copy or train it again")
