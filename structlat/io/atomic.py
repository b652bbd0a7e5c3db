"""Writing a file so that it is either whole and new, or as it was."""

import contextlib
import os
import secrets
import tempfile
from collections.abc import Iterator
from pathlib import Path

from structlat.errors import InputError
from structlat.io.text import PathLike


def check_writable(path: PathLike) -> None:
    """Fail now rather than after the work is done."""
    target = Path(path)
    if target.is_dir():
        raise InputError(path, "is a folder; name a file to write")
    if not target.parent.is_dir():
        raise InputError(path, f"the folder {str(target.parent)!r} does not exist")
    if not os.access(target.parent, os.W_OK):
        raise InputError(path, f"the folder {str(target.parent)!r} is not writable")


@contextlib.contextmanager
def replacing(path: PathLike, durable: bool = True) -> Iterator[Path]:
    """A draft beside the file, which takes its place only if the block ends well."""
    check_writable(path)
    target = Path(path).resolve()
    if target.exists() and not target.is_file():  # a device or pipe must not be replaced
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder, "draft")
            Path(path).write_bytes(Path(folder, "draft").read_bytes())
        return
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        draft.touch(exist_ok=False)
        mode = (target if target.exists() else draft).stat().st_mode
        yield draft
        with open(draft, "r+b") as file:
            if durable:
                os.fsync(file.fileno())
        draft.chmod(mode)
        os.replace(draft, target)
    except OSError as error:
        cause = f"could not be written ({error.strerror or error}); any earlier file is unchanged"
        raise InputError(path, cause) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def write_atomically(path: PathLike, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)
