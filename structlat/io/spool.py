"""A list that lives on disk."""

import os
import pickle
import tempfile
import zlib
from collections.abc import Iterator
from typing import Generic, TypeVar

from structlat.errors import InputError
from structlat.io.text import PathLike

Item = TypeVar("Item")


class Spool(Generic[Item]):
    """A list in a file with no name, which nothing else can change and no killed run leaves."""

    def __init__(self, folder: PathLike) -> None:
        self._folder, self._offsets = folder, [0]
        self.checksum = 0
        try:
            os.makedirs(folder, exist_ok=True)
            self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        except OSError as error:
            raise self._unwritable(error) from None

    def _unwritable(self, error: OSError) -> InputError:
        return InputError(self._folder, f"cannot hold shards ({error.strerror or error})")

    def write(self, data: bytes) -> None:
        """Take bytes from `pickle`, which hands over large arrays without copying them."""
        left = memoryview(pickle.PickleBuffer(data).raw())
        self.checksum = zlib.crc32(left, self.checksum)
        while left:
            left = left[self._file.write(left) :]

    def append(self, item: Item) -> None:
        try:
            self._file.seek(self._offsets[-1])
            pickle.dump(item, self, 5)
        except OSError as error:
            raise self._unwritable(error) from None
        self._offsets.append(self._file.tell())

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: int) -> Item:
        self._file.seek(self._offsets[index])
        return pickle.load(self._file)

    def __iter__(self) -> Iterator[Item]:
        return map(self.__getitem__, range(len(self)))

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
