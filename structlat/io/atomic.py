"""Writing a file so that it is either whole and new, or as it was."""

import contextlib
import os
import secrets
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


def write_atomically(path: PathLike, content: bytes) -> None:
    check_writable(path)
    target = Path(path).resolve()
    if target.exists() and not target.is_file():  # a device or pipe must not be replaced
        target.write_bytes(content)
        return
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        with open(draft, "xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        cause = f"could not be written ({error.strerror}); any earlier file is unchanged"
        raise InputError(path, cause) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
