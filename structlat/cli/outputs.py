"""Has `io.outputs` check each command's outputs against its inputs, before the command runs."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from structlat.errors import InputError
from structlat.io.atomic import figure_path
from structlat.io.models.model_file import MODEL_MARK
from structlat.io.outputs import (
    Inputs,
    PlannedOutput,
    check_outputs,
    checkpoint_outputs,
    file_id,
    unless_it_opens_with,
)
from structlat.io.text import PathLike

if TYPE_CHECKING:  # the commands that write nothing need not wait for these imports
    from structlat.io.output_folder import OutputFolder

# Every argument names something that its command reads, and so does an option with such a metavar.
_INPUT_METAVARS = ("DATA", "FILE", "HYP", "MAP", "MODEL", "NAME|DIR", "NAME|DIR|FILE")
_KALDI_FILES = ("wav.scp", "text", "segments", "utt2spk")
_OVERWRITE = "structlat.overwrite"


@dataclass(eq=False)
class OutputPath(click.ParamType):
    """The type of an option that says where to write. `outputs` gives a value's files."""

    name: str
    outputs: Callable[[str], list[PlannedOutput]]


def checkpoint_of(model: str) -> str:
    return f"{model}.checkpoint"


def _model_and_checkpoints(path: str) -> list[PlannedOutput]:
    model = PlannedOutput(path, unless_it_opens_with("a structlat model", MODEL_MARK))
    # --overwrite does not cover checkpoints, so the estimator checks what lies at their paths.
    checkpoints = checkpoint_outputs(checkpoint_of(path))
    return [model, *(PlannedOutput(checkpoint.path, lambda _: None) for checkpoint in checkpoints)]


def _one_file(kind: str, *marks: bytes, path_of: Callable[[str], PathLike] = str) -> OutputPath:
    objection = unless_it_opens_with(kind, *marks)
    return OutputPath("file", lambda value: [PlannedOutput(path_of(value), objection)])


MODEL = OutputPath("file", _model_and_checkpoints)
PAGE = _one_file("a page that structlat wrote", b"<title>structlat: ")
CURVE = _one_file("a learning curve", b'{"stage": ')
PICTURE = _one_file(
    "a picture", b"\x89PNG", b"<svg", b"%PDF", b"%!PS", b"JFIF", path_of=figure_path
)
CACHE = _one_file("an encoder's cache", b"SQLite format 3")
FOLDER = OutputPath("dir", lambda _: [])  # the command names its files, to `output_folder`


def guard_outputs(command: click.Command) -> click.Command:
    """Return a copy of the command that first checks what it would write, and has --overwrite."""

    def callback(**given: object) -> object:
        context = click.get_current_context()
        inputs = Inputs(_input_paths(context))
        _check_standard_output(inputs)
        outputs = [
            output
            for parameter in command.params
            if isinstance(parameter.type, OutputPath)
            for value in _strings(context, parameter)
            for output in parameter.type.outputs(value)
        ]
        check_outputs(outputs, inputs, context.meta.get(_OVERWRITE, False))
        assert command.callback
        return command.callback(**given)

    checked = copy.copy(command)
    checked.callback = callback
    if any(isinstance(parameter.type, OutputPath) for parameter in command.params):
        overwrite = click.Option(
            ["--overwrite"],
            is_flag=True,
            expose_value=False,
            callback=lambda context, _, value: context.meta.update({_OVERWRITE: value}),
            help="Replace files that structlat did not write, or that were changed since.",
        )
        checked.params = [*command.params, overwrite]
    return checked


def output_folder(
    path: PathLike, sources: Mapping[str, PathLike | None], found: Iterable[PathLike] = ()
) -> "OutputFolder":
    """Return the running command's folder of results, having checked that all may be written.

    `found` has the files that the command reads from its input folders.
    """
    from structlat.io.output_folder import OutputFolder

    context = click.get_current_context()
    inputs = Inputs(_input_paths(context), found)
    return OutputFolder(path, sources, inputs, context.meta.get(_OVERWRITE, False))


def _strings(context: click.Context, parameter: click.Parameter) -> list[str]:
    value = context.params.get(str(parameter.name))
    return [item for item in (value if isinstance(value, tuple) else [value]) if item is not None]


def _input_paths(context: click.Context) -> Iterator[str]:
    for parameter in context.command.params:
        is_input = isinstance(parameter, click.Argument) or parameter.metavar in _INPUT_METAVARS
        if is_input and not isinstance(parameter.type, OutputPath):
            yield from _strings(context, parameter)


def _check_standard_output(inputs: Inputs) -> None:
    """Refuse `predict m x >> x`, which would read its own output, and `> x`, which emptied it."""
    if (file := file_id(1)) is None:
        return
    is_empty, name = os.fstat(1).st_size == 0, inputs.named(file)
    if not (name or is_empty) and (found := inputs.in_folders(file)) and _is_corpus_file(found):
        name = os.fspath(found)
    if name:
        emptied = ", and the shell's > has emptied it" * is_empty
        raise InputError(name, f"standard output goes to this input{emptied}: choose another file")


def _is_corpus_file(path: Path) -> bool:
    """Tell a corpus's files from a log that is kept in the same folder, such as nohup.out."""
    from structlat.io.sound.audio import AUDIO_SUFFIXES

    if path.suffix.lower() in AUDIO_SUFFIXES or path.name in _KALDI_FILES:
        return True
    stem = path.name.partition(".")[0]
    return any(other != path and other.stem == stem for other in path.parent.iterdir())
