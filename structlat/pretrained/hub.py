"""Finding and loading a pretrained network, from the model hub or a folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from structlat.errors import InputError, StructlatError, option
from structlat.extras import optional
from structlat.io.text import PathLike
from structlat.ragged import Floats

if TYPE_CHECKING:
    from transformers import PretrainedConfig


class NetworkSource(NamedTuple):
    """Where a pretrained network is found, and where its vectors are kept."""

    name: str  # in the model hub, or a folder
    cache: str | None = None
    progress: bool = False
    revision: str | None = None  # the hub's commit
    given_name: PathLike | None = None  # as the user wrote it, from the working folder of the time
    device: str = "cpu"  # as torch names it

    @classmethod
    def of(cls, name: PathLike, cache: PathLike | None, progress: bool = False) -> Self:
        if not isinstance(name, str | os.PathLike):
            raise StructlatError(f"encoder must be a model's name or folder, not {name!r:.60}")
        full = os.path.expanduser(name)
        full = os.path.abspath(full) if os.path.isdir(full) else full
        return cls(full, None if cache is None else os.fspath(cache), progress, None, name)

    def relocate(self, name: PathLike | None, cache: PathLike | None, progress: bool) -> Self:
        """Return the source under a new name. With no name, or the one given before, it stays."""
        new = self.of(name if name and name != self.given_name else self.name, cache, progress)
        if new.name != self.name:
            return new
        return new._replace(revision=self.revision, given_name=name or self.given_name)

    @property
    def saved_name(self) -> str:
        """A home folder's path has its owner's name, so a model file has `~` in its place."""
        home = os.path.join(os.path.expanduser("~"), "")
        return f"~/{self.name.removeprefix(home)}" if self.name.startswith(home) else self.name


def latest_revision(name: str, medium: str) -> str | None:
    """Return the commit that the hub's model is at, or None for a folder."""
    if os.path.isdir(name):
        return None
    with loading(name, medium):
        config = optional("transformers", "encoder").utils.cached_file(name, "config.json")
        return Path(config).parent.name  # the hub's cache has a folder for each commit


def keep_first_layers(config: "PretrainedConfig", count: int) -> None:
    """A setting with an item for each layer, as Longformer's windows have, is cut to match."""
    for setting, value in vars(config).items():
        if isinstance(value, list) and len(value) == config.num_hidden_layers:
            setattr(config, setting, value[:count])
    config.num_hidden_layers = count


@contextmanager
def loading(name: str, medium: str) -> Iterator[None]:
    """Name the cause of any failure, and stop transformers from listing the unused weights.

    `medium` is "text" or "speech".
    """
    logging = optional("transformers", "encoder").utils.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except StructlatError:
        raise
    except Exception as error:  # the hub, the files and torch each have their own
        raise InputError(name, _why_not_loaded(name, medium, error)) from None
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


def summarise_error(error: Exception) -> str:
    """Return the start of another library's message, to quote in one of ours."""
    return str(error).strip().partition("\n")[0][:200]


def _why_not_loaded(name: str, medium: str, error: Exception) -> str:
    detail = summarise_error(error)
    if os.path.isdir(name):
        return f"this folder is not a {medium} encoder that transformers can load ({detail})"
    return (
        "could not load this encoder: it is not a folder, and either the model hub has no "
        f"{medium} encoder of that name or the network cannot be reached. Check the name, or "
        f"download the model elsewhere and give its folder as {option('encoder')} ({detail})"
    )


def check_probe(name: str, expected: Floats, found: Floats) -> None:
    """Know a network again by its vector for one input."""
    expected, found = expected.astype(np.float32), found.astype(np.float32)
    is_alike = found.shape == expected.shape
    if not is_alike or np.linalg.norm(found - expected) > 0.02 * np.linalg.norm(expected):
        raise InputError(name, "this is not the encoder that the model was made on")
