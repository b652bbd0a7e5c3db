"""Packed model files."""

import lzma

import numpy as np
import pytest

import structlat
from structlat import InputError
from structlat.io.models import model_file
from structlat.io.models.model_file import Contents


def test_packing_loses_nothing(tmp_path):
    rng = np.random.default_rng(0)
    arrays = {
        "sorted": np.sort(rng.integers(-(2**63), 2**63 - 1, 500)),
        "table": rng.integers(-2, 300, (50, 3, 2)).astype(np.int16),
        "few": rng.choice([0.5, -0.0, 0.0, np.nan], 900).astype(np.float32),
        "halves": rng.normal(size=9).astype(np.float16),
        "noise": rng.integers(256, size=200_000).astype(np.uint8),
        "zeros": np.zeros(20_000_000, np.uint8),
        "empty": np.zeros((0, 4), np.float32),
        "flags": np.array([True, False]),
    }
    packed = model_file.packed(Contents({"text": "é\n"}, arrays))
    model_file.write_model(tmp_path / "model", packed)
    header, found = model_file.read_model(tmp_path / "model")
    assert header == {"text": "é\n", "format": 7} and found.keys() == arrays.keys()
    for name, array in arrays.items():
        assert (found[name].dtype, found[name].shape) == (array.dtype, array.shape)
        assert found[name].tobytes() == array.tobytes()


@pytest.mark.parametrize(
    "stream",
    [
        lambda: b"not xz",
        lambda: lzma.compress(bytes(40_000_000), preset=0),
        lambda: lzma.compress(b'[{}, {"a": ["plain", [9], [["<i8", 9]]]}]\nshort'),
        lambda: lzma.compress(b'[{}, {"a": ["plain", [1], [["O", 1]]]}]\n12345678'),
        lambda: lzma.compress(b'[{}, {"a": ["palette", [1], [["<f4", 0], ["|u1", 1]]]}]\nx'),
    ],
)
def test_an_unsound_stream_is_a_damaged_model(stream, tmp_path):
    model_file.write_model(
        tmp_path / "model", Contents({}, {"structlat.packed": np.frombuffer(stream(), np.uint8)})
    )
    with pytest.raises(InputError, match="damaged"):
        structlat.load(tmp_path / "model")
