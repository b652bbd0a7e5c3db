"""The commands for pronunciation models."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import click

import structlat
from structlat.arguments import check_count
from structlat.cli import options
from structlat.cli.outputs import output_folder
from structlat.cli.report import Outcome
from structlat.cli.summaries import error_lines
from structlat.cli.task_commands import HeldOut, TaskCommands
from structlat.cli.terminal import Failures, emit, tell
from structlat.cli.training import Job, certify_command, train_command
from structlat.cli.understood import EXAMPLES, Understood
from structlat.errors import HeldWarning, InputError, StructlatError, collected_warnings, warn
from structlat.executor import Executor
from structlat.g2p.defaults import CERTIFIED_LOSSES, EFFORTS, LOSSES
from structlat.io.lexicons.lexicon import (
    Lexicon,
    LexiconOptions,
    entries_of,
    read_lexicon,
    read_words,
)
from structlat.io.lexicons.lexicon_forms import CheckedLexicon, as_lexicon
from structlat.io.text import name_of, read_blocks
from structlat.limits import MAX_K_BEST
from structlat.metrics.edits import compare_each, pronunciation_rates
from structlat.metrics.figures import PRONUNCIATION_RATES
from structlat.parallel import batched
from structlat.text.arpabet import arpabet_to_ipa, check_arpabet
from structlat.text.spelling_out import check_language

if TYPE_CHECKING:
    from structlat.g2p.estimator import G2P


def prepare(
    data: str, dev: str | None, init: str | None, reading: LexiconOptions, **params: Any
) -> Job:
    model = structlat.G2P(**params)
    return Job(model, (reading.read(data),), reading.read(dev) if dev else None, init)


def check(data: str, reading: LexiconOptions) -> Understood:
    """Read a lexicon as `train g2p` would, and train nothing."""
    lexicon = reading.read(data)
    entries = entries_of(lexicon)
    phones = Counter(phone for _, pronunciation in entries for phone in pronunciation)
    counts: dict[str, int | float] = {"words": len(lexicon), "pronunciations": len(entries)}
    examples = [f"{word}: {' '.join(pronunciation)}" for word, pronunciation in entries[:EXAMPLES]]
    return Understood("a pronunciation lexicon", counts | {"phones": len(phones)}, phones, examples)


class _Predicted(NamedTuple):
    lines: list[str]
    words: int
    warnings: list[HeldWarning]


def _probability(value: float) -> str:
    """Never write 0, 1 or an exponent, which other programs would take for a phone or refuse."""
    return f"{min(max(value, 1e-4), 1 - 1e-4):.4f}"


class Pronouncing(NamedTuple):
    """The flags of `predict` that say what to print for a word or a line."""

    nbest: int | None
    probabilities: bool
    text: bool
    ipa: bool
    language: str | None


def _list_words(
    model: "G2P", lexicon: Lexicon | None, wanted: Pronouncing, words: list[str]
) -> list[str]:
    write = arpabet_to_ipa if wanted.ipa else " ".join
    if wanted.probabilities:
        ranked = model.predict_nbest(words, wanted.nbest or 1, probabilities=True, lexicon=lexicon)
        for word, results in zip(words, ranked, strict=True):
            if not any(phones for phones, _ in results):
                warn(f"left out {word!r}, for which the model has no phones")
        return [
            f"{word}\t{_probability(value)}\t{write(phones)}"
            for word, results in zip(words, ranked, strict=True)
            for phones, value in results
            if phones
        ]
    if wanted.nbest is None:
        columns: list[Iterable[str]] = [words, map(write, model.predict(words, lexicon=lexicon))]
        if model.guarantee_ and model.guarantee_.acceptance:
            columns.append(["accepted" if is_so else "check" for is_so in model.accepts(words)])
        return list(map("\t".join, zip(*columns, strict=True)))
    ranked = model.predict_nbest(words, wanted.nbest, lexicon=lexicon)
    return [
        f"{word}\t{write(phones)}\t{score:.4f}"
        for word, results in zip(words, ranked, strict=True)
        for phones, score in results
    ]


def _set_prediction(model: "G2P", search: str | None, known_words: bool | None) -> None:
    known = model.known_words if known_words is None else known_words
    model.set_params(search=search or model.search, known_words=known)


def predict(
    model: "G2P",
    source: str,
    *,
    executor: Executor,
    wanted: Pronouncing,
    lexicon: str | None,
    known_words: bool | None,
    search: str | None,
    encoding: str | None,
) -> None:
    _set_prediction(model, search, known_words)
    if wanted.text:
        options.refuse_flags(["nbest", "probabilities"], "with --text")
    else:
        options.refuse_flags(["language"], "without --text")
    if wanted.ipa:
        check_arpabet(model.phones_)
    if wanted.language is not None:
        check_language(wanted.language)
    given = None
    if lexicon is not None:
        given = CheckedLexicon(as_lexicon(read_lexicon(lexicon, encoding=encoding)))

    def lines_of(items: list[str]) -> list[str]:
        if wanted.text:
            return model.predict_text(
                items, lexicon=given, language=wanted.language, ipa=wanted.ipa
            )
        return _list_words(model, given, wanted, items)

    def predict_batch(words: list[str]) -> list[_Predicted | InputError]:
        try:
            with collected_warnings() as held:
                return [_Predicted(lines_of(words), len(words), held)]
        except StructlatError as error:
            if len(words) == 1:
                return [InputError(name_of(source), f"{words[0][:40]!r}: {error}")]
        # One word must not cost the others their output.
        return [result for word in words for result in predict_batch([word])]

    if wanted.nbest is not None:
        check_count("k", wanted.nbest, 1, MAX_K_BEST)
    failures, done, reported = Failures("lines" if wanted.text else "words"), 0, set[str]()
    size = 16 if model.search == "exact" else max(1024 // (wanted.nbest or 1), 1)
    batches: Iterable[list[str]]
    if wanted.text:
        batches = ([line for _, line in block.lines()] for block in read_blocks(source, encoding))
    else:
        blocks = read_words(source, encoding, failures)
        batches = (batch for words in blocks for batch in batched(words, size))
    for predicted in chain.from_iterable(executor.map(predict_batch, batches)):
        if isinstance(predicted, InputError):
            failures(predicted)
            continue
        for message, subject in predicted.warnings:
            if subject not in reported:
                reported.add(subject)
                warn(message)
        emit(predicted.lines)
        done += predicted.words
    failures.finish(done)


def evaluate(
    model: "G2P",
    data: str,
    *,
    search: str | None,
    known_words: bool | None,
    reading: LexiconOptions,
) -> Outcome:
    _set_prediction(model, search, known_words)
    lexicon = reading.read(data)
    compared = list(compare_each(zip(lexicon.values(), model.predict(lexicon), strict=True)))
    known = sum(map(bool, model.look_up(lexicon)))
    result = pronunciation_rates(compared) | {"known_words": known}
    words = f"WER {result['wer']:.2%} ({result['wrong_words']} of {result['words']} words)"
    lines = [words, *error_lines(result, "PER"), f"known words: {known} of {len(lexicon)}"]
    if known:
        lines[-1] += ", which came from the model's own lexicon and do not test its guesses"
    held_out = HeldOut(model, lexicon)
    return Outcome(
        result, lines, list(lexicon), compared, tested=PRONUNCIATION_RATES, held_out=held_out
    )


def read_held_out(model: "G2P", data: str, *, reading: LexiconOptions) -> HeldOut:
    return HeldOut(model, reading.read(data))


def _escaped(text: str) -> str:
    return re.sub(r"[\\:|_ ]", r"\\\g<0>", text)


def align(model: "G2P", data: str, *, output: str | None, reading: LexiconOptions) -> None:
    lexicon = reading.read(data)
    folder = None if output is None else output_folder(output, {"alignments.tsv": data})
    entries = entries_of(lexicon)
    alignments = model.align([word for word, _ in entries], [phones for _, phones in entries])
    lines = []
    for (word, phones), pairs in zip(entries, alignments, strict=True):
        if pairs is None:
            tell(f"{word}: no learned readings spell {' '.join(phones)}")
            continue
        cells = [f"{_escaped(c)}:{'|'.join(map(_escaped, reading)) or '_'}" for c, reading in pairs]
        lines.append(f"{word}\t{' '.join(cells)}")
    if folder is None:
        emit(lines)
    else:
        folder.write_text("alignments.tsv", "".join(line + "\n" for line in lines))
    if failed := len(entries) - len(lines):
        raise InputError(data, f"{failed} of {len(entries)} entries could not be aligned")


COMMANDS = TaskCommands(
    train=train_command(
        prepare,
        LOSSES.names,
        options.lexicon_reading,
        options.stacking,
        options.max_size,
        click.option(
            "--known-words/--no-known-words",
            default=True,
            help="Keep the lexicon's own pronunciations in the model.",
        ),
        click.option(
            "--effort",
            type=click.Choice(EFFORTS),
            default=EFFORTS[0],
            show_default=True,
            help="high adds two small networks: more accurate, far slower, and needs PyTorch.",
        ),
        help="Learn pronunciations from a lexicon: `word<TAB>phones`, or CMUdict style.",
    ),
    certify=certify_command(
        prepare,
        CERTIFIED_LOSSES.names,
        options.lexicon_reading,
        help="Train and certify on a lexicon.",
    ),
    predict=predict,
    evaluate=evaluate,
    read_held_out=read_held_out,
    align=align,
)
