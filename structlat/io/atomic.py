"""Writing a file so that it is either whole and new, or as it was."""

import contextlib
import glob
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from structlat.errors import InputError
from structlat.io.text import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ABANDONED_SECONDS = 600  # a draft that has not changed for this long has no writer


def check_writable(path: PathLike) -> None:
    """Raise an InputError if the path cannot be written, so that no work is done in vain."""
    target = Path(path)
    if target.is_dir():
        raise InputError(path, "is a folder; name a file to write")
    if not target.parent.is_dir():
        raise InputError(path, f"the folder {str(target.parent)!r} does not exist")
    if not os.access(target.parent, os.W_OK):
        raise InputError(path, f"the folder {str(target.parent)!r} is not writable")
    if target.exists() and not os.access(target, os.W_OK):  # a rename would not mind that
        raise InputError(path, "is read-only")


@contextlib.contextmanager
def replacing(path: PathLike, durable: bool = True) -> Iterator[Path]:
    """Yield the path of a draft beside the file, which replaces the file if the block succeeds."""
    check_writable(path)
    target = Path(path).resolve()
    if target.exists() and not target.is_file():  # a device or pipe must not be replaced
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder, "draft")
            try:
                Path(path).write_bytes(Path(folder, "draft").read_bytes())
            except OSError as error:
                raise InputError(
                    path, f"could not be written ({error.strerror or error})"
                ) from None
        return
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.part")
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


def remove_abandoned_drafts(path: PathLike) -> None:
    """Remove the drafts that a killed process left beside this file."""
    target = Path(path).resolve()
    with contextlib.suppress(OSError):
        for draft in target.parent.glob(f".{glob.escape(target.name[:100])}.????????.part"):
            if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
                draft.unlink()


def figure_path(path: PathLike) -> PathLike:
    return path if Path(path).suffix else f"{os.fspath(path)}.png"


def write_figure(path: PathLike, figure: "Figure") -> None:
    """Save a figure in the format of the path's suffix. A path with no suffix gets `.png`."""
    suffix = Path(path).suffix.lower()
    if suffix and suffix[1:] not in figure.canvas.get_supported_filetypes():
        raise InputError(path, f"{suffix} is not a format for pictures: use .png, .svg or .pdf")
    with replacing(figure_path(path)) as draft:
        figure.savefig(draft, format=suffix[1:] or "png")


def write_atomically(path: PathLike, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)
