"""The commands for pronunciation models."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import structlat
from structlat.cli import options
from structlat.cli.fitting import train_and_save
from structlat.cli.options import emit
from structlat.cli.report import Outcome
from structlat.cli.summaries import error_lines
from structlat.errors import InputError, collected_warnings, warn
from structlat.io.atomic import write_atomically
from structlat.io.lexicon import read_lexicon, read_words
from structlat.parallel import chunked

if TYPE_CHECKING:
    from structlat.tasks.g2p import G2P

PREDICT_OPTIONS = ("nbest", "search", "encoding")
EVALUATE_OPTIONS = ("search", "encoding", "probabilities")
ALIGN_OPTIONS = ("output", "encoding", "probabilities")


@click.command("g2p")
@options.training("edit", "hamming")
@options.probabilities
@options.sweep
def train(
    data: str,
    dev: str | None,
    init: str | None,
    encoding: str | None,
    probabilities: bool | None,
    **params: Any,
) -> None:
    """Learn pronunciations from a lexicon: `word<TAB>phones`, or CMUdict style."""
    lexicon = read_lexicon(data, encoding=encoding, probabilities=probabilities)
    held = read_lexicon(dev, encoding=encoding, probabilities=probabilities) if dev else None
    train_and_save(structlat.G2P, lambda model: model.fit(lexicon, dev=held, init=init), **params)


def predict(
    model: "G2P", source: str, nbest: int | None, search: str | None, encoding: str | None
) -> None:
    model.search = search or model.search
    single = model._single()

    def lines(words: list[str]) -> list[str]:
        if nbest is None:
            return list(
                map("\t".join, zip(words, map(" ".join, single.predict(words)), strict=True))
            )
        return [
            f"{word}\t{' '.join(phones)}\t{score:.4f}"
            for word, results in zip(words, single.predict_nbest(words, nbest), strict=True)
            for phones, score in results
        ]

    def answer(words: list[str]) -> tuple[list[str], list[str]]:
        with collected_warnings() as messages:
            return lines(words), messages

    size, named = 16 if model.search == "exact" else max(1024 // (nbest or 1), 1), set[str]()
    parts = (part for words in read_words(source, encoding) for part in chunked(words, size))
    for own, messages in model._map(answer, parts):
        for message in messages:  # each unseen letter once, though every block may have it
            if (letter := message.partition(", as in")[0]) not in named:
                named.add(letter)
                warn(message)
        emit(own)


def evaluate(model: "G2P", data: str, search: str | None, **reading: Any) -> Outcome:
    model.search, lexicon = search or model.search, read_lexicon(data, **reading)
    result = model._rates(compared := model._compared(lexicon))
    words = f"WER {result['wer']:.2%} ({result['wrong_words']} of {result['words']} words)"
    return Outcome(result, [words, *error_lines(result, "PER")], list(lexicon), compared)


def _escaped(text: str) -> str:
    return re.sub(r"[\\:|_ ]", r"\\\g<0>", text)


def align(model: "G2P", data: str, output: str | None, **reading: Any) -> None:
    entries = [(w, p) for w, variants in read_lexicon(data, **reading).items() for p in variants]
    alignments = model.align([word for word, _ in entries], [phones for _, phones in entries])
    lines, failed = [], 0
    for (word, phones), pairs in zip(entries, alignments, strict=True):
        if pairs is None:
            failed += 1
            click.echo(f"{word}: no learned chunks spell {' '.join(phones)}", err=True)
            continue
        cells = [f"{_escaped(c)}:{'|'.join(map(_escaped, chunk)) or '_'}" for c, chunk in pairs]
        lines.append(f"{word}\t{' '.join(cells)}")
    if output is None:
        emit(lines)
    else:
        Path(output).mkdir(parents=True, exist_ok=True)
        text = "".join(line + "\n" for line in lines)
        write_atomically(Path(output, "alignments.tsv"), text.encode())
    if failed:
        raise InputError(data, f"{failed} of {len(entries)} entries could not be aligned")
