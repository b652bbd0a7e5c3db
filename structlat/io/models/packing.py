"""The header and arrays of a model as one xz stream, for a file that must be small.

xz sees only bytes, so each array is first laid out to put like bytes together. Nothing is lost.
"""

import json
import lzma
import math
import zlib
from collections.abc import Mapping

import numpy as np

from structlat.ragged import Array

# An array has no alignment, and a byte says little about the next.
_FILTERS = [{"id": lzma.FILTER_LZMA2, "preset": 6, "lc": 2, "pb": 0, "dict_size": 1 << 22}]
# A file may unpack to this many times its size, and so much more. A shorter one is padded.
_MOST_GROWTH, _ALWAYS_ALLOWED = 100, 1 << 24
_SAMPLE = 1 << 17  # bytes


def _split_bytes(values: Array) -> bytes:
    """Return the first byte of every value, then the second, and so on."""
    return np.ascontiguousarray(values).view(np.uint8).reshape(-1, values.itemsize).T.tobytes()


def _join_bytes(data: memoryview, dtype: np.dtype) -> Array:
    return np.frombuffer(data, np.uint8).reshape(dtype.itemsize, -1).T.copy().view(dtype).ravel()


def _encode(values: Array) -> tuple[str, list[Array]]:
    """Choose between the values, their differences, and their places in a list of the distinct."""
    ways = [("plain", [values])]
    if values.dtype.kind in "iu" and values.itemsize > 1:
        ways.append(("differences", [np.diff(values, prepend=np.zeros(1, values.dtype))]))
    if values.dtype.kind in "fu" and values.itemsize > 1 and len(values):
        bits = values.view(f"u{values.itemsize}")
        distinct, which, counts = np.unique(bits, return_inverse=True, return_counts=True)
        order = np.argsort(-counts, kind="stable")
        places = order.argsort()[which].astype(np.min_scalar_type(len(order)))
        ways.append(("palette", [distinct[order].view(values.dtype), places]))
    return min(ways, key=lambda way: len(zlib.compress(b"".join(map(_split_bytes, way[1])), 1)))


def _decode(way: str, parts: list[Array]) -> Array:
    if way == "differences":
        return parts[0].cumsum(dtype=parts[0].dtype)
    return parts[0][parts[1]] if way == "palette" else parts[0]


def is_incompressible(array: Array) -> bool:
    """Say whether xz would spend seconds on these bytes, to gain next to nothing."""
    if array.dtype != np.uint8 or array.size < _SAMPLE:
        return False
    return len(zlib.compress(array.ravel()[-_SAMPLE:].tobytes(), 1)) > 0.93 * _SAMPLE


def pack(header: Mapping[str, object], arrays: Mapping[str, Array]) -> Array:
    listed, data = {}, list[bytes]()
    for name, array in arrays.items():
        way, parts = _encode(np.ascontiguousarray(array.T).ravel())
        listed[name] = way, array.shape, [(part.dtype.str, len(part)) for part in parts]
        data += map(_split_bytes, parts)
    whole = b"".join([json.dumps([header, listed]).encode(), b"\n", *data])
    shortest = math.ceil((len(whole) - _ALWAYS_ALLOWED) / _MOST_GROWTH)
    stream = lzma.compress(whole, check=lzma.CHECK_NONE, filters=_FILTERS)
    return np.frombuffer(stream.ljust(shortest, b"\0"), np.uint8)


def unpack(stream: Array) -> tuple[dict[str, object], dict[str, Array]]:
    """Raise a ValueError, or a LookupError, if the stream is unsound."""
    reader = lzma.LZMADecompressor(memlimit=1 << 26)
    try:
        whole = reader.decompress(
            stream.tobytes(), _ALWAYS_ALLOWED + _MOST_GROWTH * len(stream) + 1
        )
    except lzma.LZMAError as error:
        raise ValueError(error) from None
    if not reader.eof:
        raise ValueError("it does not unpack to a likely size")
    place = whole.index(b"\n") + 1
    (header, listed), arrays = json.loads(whole[:place]), {}
    for name, (way, shape, described) in listed.items():
        parts = []
        for written, count in described:
            if (dtype := np.dtype(written)).kind not in "biuf":
                raise ValueError("bad type of array")
            parts.append(_join_bytes(memoryview(whole)[place:][: count * dtype.itemsize], dtype))
            place += count * dtype.itemsize
        arrays[name] = np.ascontiguousarray(_decode(way, parts).reshape(shape[::-1]).T)
    return dict(header), arrays
