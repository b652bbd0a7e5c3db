"""The model file: safetensors arrays, a JSON header, a format version and a checksum."""

import json
import os
import zlib
from types import UnionType
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from structlat.errors import InputError
from structlat.io.atomic import remove_abandoned_drafts, replacing
from structlat.io.text import PathLike
from structlat.ragged import Array

FORMAT = 7  # the one that is written; `migrations/formats.py` reads the older ones
_LARGEST_METADATA = 1 << 25  # characters; safetensors refuses 100 MB, and escapes may double them
_HEADER_ARRAY = "structlat.header"
_PACKED_ARRAY = "structlat.packed"
_KEY = "structlat"
MODEL_MARK = f'{{"__metadata__":{{"{_KEY}"'.encode()  # follows the first 8 bytes


class Contents(NamedTuple):
    """A model file's contents, or the share of them that one part of a model writes."""

    header: dict[str, Any]  # anything that JSON can hold
    arrays: dict[str, Array]


def _checksum(contents: Contents) -> int:
    checksum = zlib.crc32(json.dumps(contents.header, sort_keys=True).encode())
    for name, array in sorted(contents.arrays.items()):
        checksum = zlib.crc32(f"{name} {array.dtype.name} {array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.reshape(-1).view(np.uint8).data, checksum)
    return checksum


def _envelop(contents: Contents) -> tuple[dict[str, Array], dict[str, str]]:
    """Return the arrays and the metadata that safetensors is to write."""
    # safetensors saves the memory of a strided array as if it were contiguous.
    arrays = {name: np.ascontiguousarray(array) for name, array in contents.arrays.items()}
    text = json.dumps(contents.header)
    if len(text) > _LARGEST_METADATA:
        arrays[_HEADER_ARRAY], header = np.frombuffer(text.encode(), np.uint8), {}
    else:
        header = json.loads(text)
    checksum = _checksum(Contents(header, arrays))
    envelope = {"format": FORMAT, "checksum": checksum, "header": header}
    return arrays, {_KEY: json.dumps(envelope)}


def packed(contents: Contents) -> Contents:
    """Return contents that make the smallest file, and that `read_model` unpacks."""
    from structlat.io.models.packing import is_incompressible, pack

    left = {name: array for name, array in contents.arrays.items() if is_incompressible(array)}
    others = {name: array for name, array in contents.arrays.items() if name not in left}
    return Contents({}, left | {_PACKED_ARRAY: pack(contents.header, others)})


def file_size(contents: Contents) -> int:
    return len(safetensors.numpy.save(*_envelop(contents)))


def write_model(path: PathLike, contents: Contents, durable: bool = True) -> None:
    arrays, metadata = _envelop(contents)
    remove_abandoned_drafts(path)
    with replacing(path, durable) as draft:
        try:
            safetensors.numpy.save_file(arrays, draft, metadata)
        except safetensors.SafetensorError as error:
            raise OSError(str(error)) from None


def damaged(path: PathLike, detail: object) -> InputError:
    return InputError(path, f"the model is damaged or truncated ({detail})")


def read_model(path: PathLike) -> Contents:
    """Return the contents as they were written, with the file's `format` in the header."""
    try:
        with open(path, "rb") as file:
            head = file.read(64)
    except OSError as error:
        raise InputError(path, error.strerror or str(error)) from None
    if MODEL_MARK not in head:
        cause = "the file is empty" if not head else "not a structlat model"
        raise InputError(path, f"{cause}; make one with `structlat train`")
    try:
        with safetensors.safe_open(os.fspath(path), "numpy") as file:
            envelope = json.loads(file.metadata()[_KEY])
            if envelope["format"] > FORMAT:
                cause = (
                    f"the model has the newer format {envelope['format']}, and this structlat "
                    f"reads up to {FORMAT}; upgrade structlat"
                )
                raise InputError(path, cause)
            names = file.keys()
            contents = Contents(envelope["header"], {name: file.get_tensor(name) for name in names})
        if _checksum(contents) != envelope["checksum"]:
            raise damaged(path, "its checksum is wrong")
        if _PACKED_ARRAY in contents.arrays:
            from structlat.io.models.packing import unpack

            header, arrays = unpack(contents.arrays.pop(_PACKED_ARRAY))
            contents = Contents(header, contents.arrays | arrays)
        if _HEADER_ARRAY in contents.arrays:
            contents.header.update(json.loads(contents.arrays.pop(_HEADER_ARRAY).tobytes()))
        contents.header["format"] = envelope["format"]
    except InputError:
        raise
    except (safetensors.SafetensorError, ValueError, LookupError, TypeError, OSError) as error:
        raise damaged(path, error) from None
    return contents


def require(condition: object, what: str) -> None:
    """Raise a ValueError if a loaded model is unsound, since kernels do not check their indices."""
    if not condition:
        raise ValueError(f"bad {what}")


def all_of(kind: type | UnionType, values: object) -> bool:
    return isinstance(values, list | tuple) and all(isinstance(value, kind) for value in values)
