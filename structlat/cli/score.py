"""The `score` command."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import click

from structlat.cli import options
from structlat.cli.report import Display, Outcome, report, report_options, tagging_outcome
from structlat.cli.summaries import boundary_lines, error_lines, speaker_lines
from structlat.errors import InputError, note, warn
from structlat.io.formats import COLUMN_FORMATS, SPAN_FORMATS
from structlat.io.scoring import json_transcripts, scored_tags
from structlat.io.scoring.scored_files import (
    UTTERANCE_FORMATS,
    Row,
    UtteranceOptions,
    Utterances,
    match_utterances,
)
from structlat.io.scoring.speakers import speakers_of
from structlat.io.spans.documents import spans_in
from structlat.io.spans.span_format import span_format
from structlat.io.tags.column_dialect import CONLLU_FIELDS, ColumnOptions
from structlat.io.text import name_of
from structlat.io.unspaced import is_unspaced
from structlat.metrics.boundaries import segment_scores
from structlat.metrics.chunks import tally_tags
from structlat.metrics.edits import (
    PHRASES_AS_WORDS,
    SAMPLE,
    Comparison,
    EditOptions,
    ErrorRates,
    compare_each,
    sample_text,
    summarise,
)
from structlat.metrics.figures import Figure, error_ratio

_RATES = {"word": "WER", "phone": "PER", "char": "CER", "mixed": "MER"}
_BOUNDARY_UNITS = ("boundary", "word-boundary")
_SCLITE_FORMATS = ("trn", "stm")
_FORMATS = {"tag": COLUMN_FORMATS, "span": SPAN_FORMATS} | dict.fromkeys(_RATES, UTTERANCE_FORMATS)
_EDIT_OPTIONS = (
    *("more", "weights", "markup", "sentence_marks", "by_speaker", "utt2spk", "fold"),
    *("ignore_case", "ignore_punctuation", "ref_key", "hyp_key"),
)
# The units on which an option has an effect, unless that is all of them.
_UNITS_OF_OPTION = {
    **dict.fromkeys(_EDIT_OPTIONS, tuple(_RATES)),
    **dict.fromkeys(("strict", "scheme", "header", "comments", "columns", "field"), ("tag",)),
    **dict.fromkeys(("rate", "tier", "transcript_format"), _BOUNDARY_UNITS),
    **dict.fromkeys(("tag_names", "text_key", "spans_key", "offsets"), ("span",)),
    "against": (*_RATES, "tag", "span"),
}


def _check_options(unit: str, format: str | None) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        name = str(option.name)
        is_changed = options.is_given(name) and context.params.get(name) != option.default
        if is_changed and unit not in _UNITS_OF_OPTION.get(name, [unit]):
            raise click.UsageError(f"{option.opts[0]} does not apply to --unit {unit}")
    if format is not None and format not in _FORMATS.get(unit, ()):
        raise click.UsageError(f"--format {format} does not apply to --unit {unit}")


def _unit_of_files(paths: list[str], reading: UtteranceOptions) -> str:
    format, encoding = reading.format, reading.encoding
    if kind := span_format(paths[0], format, encoding):
        has_keys = reading.ref_key or reading.hyp_key
        is_speech = kind == "json" and json_transcripts.hold_transcripts(paths, encoding)
        return "word" if has_keys or is_speech else "span"
    if format in COLUMN_FORMATS or (
        format is None and scored_tags.ends_in_chunk_tags(paths[0], encoding)
    ):
        note("Took the files as columns of tags; --unit names another.")
        return "tag"
    return "word"


def _unit_for_script(unit: str, sides: list[str]) -> str:
    """Words of unspaced text are whole phrases, so by default its characters are counted."""
    unspaced = list(map(is_unspaced, sides))
    if unit == "word" and any(unspaced):
        if not options.is_given("unit"):
            note(
                "The text has no spaces between its words, so this is the mixed error rate (MER), "
                "of its characters and of the words of other scripts; --unit names another."
            )
            return "mixed"
        warn(f"{PHRASES_AS_WORDS}; --unit mixed counts its characters")
    elif unit == "char" and any(unspaced) and not all(unspaced):
        warn("only one file has spaces between its words, and each is an error; see --unit mixed")
    return unit


def _warn_of_case(reference: str, hypothesis: str) -> None:
    """sclite ignores case, so references for it are often in capitals where hypotheses are not."""
    if (reference.isupper() and hypothesis.islower()) or (
        reference.islower() and hypothesis.isupper()
    ):
        warn("one file is in capitals and the other is not; case counts without --ignore-case")


def _peek(files: Utterances) -> tuple[Utterances, list[str]]:
    """Return the files again, and the first utterances of each as one text."""
    head: list[Row] = list(islice(files.rows, SAMPLE))
    sides = zip(*(texts for _, texts in head), strict=True)
    starts = [sample_text([texts[0] for texts in side]) for side in sides]
    return Utterances(files.format, chain(head, files.rows), files.speakers), starts


def _score_edits(
    references: int, systems: int, files: Utterances, keep: bool, edit_options: EditOptions
) -> Outcome:
    """Unless each utterance is to be kept for looking at, the files pass through as streams."""
    kept = list(files.rows) if keep else []

    def compare(system: int) -> Iterator[Comparison]:
        pairs = (
            (sum(texts[:references], []), texts[references + system][0])
            for _, texts in kept or files.rows
        )
        return compare_each(pairs, **edit_options)

    by_system = [list(compare(system)) for system in range(systems)] if keep else []
    rates, weights = summarise(by_system[0] if keep else compare(0)), edit_options["weights"]
    rate_name = _RATES[edit_options["unit"]]
    lines = error_lines(rates, rate_name)
    lines.append(f"read as {files.format}, with {weights} weights")
    result = {**rates, "format": files.format, "weights": weights, "unit": edit_options["unit"]}
    ids, tested = [key for key, _ in kept], [Figure(rate_name, error_ratio)]
    return Outcome(result, lines, ids, *by_system, tested=tested)


def _with_speakers(outcome: Outcome, speakers: Sequence[str], rate_name: str) -> Outcome:
    groups: dict[str, list[Comparison]] = {}
    for speaker, comparison in zip(speakers, outcome.compared, strict=True):
        groups.setdefault(speaker, []).append(comparison)
    rates: Mapping[str, ErrorRates] = {name: summarise(groups[name]) for name in sorted(groups)}
    lines = [*outcome.lines, "", *speaker_lines(rates, rate_name)]
    return replace(outcome, result={**outcome.result, "speakers": rates}, lines=lines)


def _score_tags(
    paths: list[str],
    reading: ColumnOptions,
    field: str,
    strict: bool,
    scheme: str | None,
    keep: bool,
) -> Outcome:
    first_lines: dict[str, int] = {}
    rows = scored_tags.match_tags(paths, reading, field, first_lines)
    kept = list(rows) if keep else []
    pairs = ((tags[0], tags[1]) for tags in kept or rows)
    result = tally_tags(
        pairs, strict, scheme, lambda tag: f"{name_of(paths[0])}:{first_lines[tag]}"
    )
    if not result["tokens"]:
        raise InputError(paths[0], "no tags to score")
    return tagging_outcome(result, *zip(*kept, strict=True))


def _score_boundaries(
    reference: str,
    hypothesis: str,
    are_words: bool,
    encoding: str | None,
    format: str | None,
    tier: str | None,
    rate: int,
) -> Outcome:
    # The other units need not wait for the readers of timed transcripts.
    from structlat.io.scoring.boundary_files import match_timed
    from structlat.io.transcription.transcripts import TranscriptOptions

    transcripts = TranscriptOptions(are_words, encoding, format, tier)
    pairs, unpaired_files = match_timed(reference, hypothesis, transcripts, rate)
    result = segment_scores(pairs, ends=transcripts.words)
    result |= {"unpaired_files": unpaired_files} if unpaired_files else {}
    return Outcome(result, boundary_lines(result))


@click.command()
@click.argument("reference", metavar="REF")
@click.argument("hypothesis", metavar="HYP")
@click.option(
    "--unit",
    type=click.Choice([*_RATES, "tag", "span", *_BOUNDARY_UNITS]),
    default="word",
    help="[default: word; or mixed, tag or span, as the files look]",
)
@click.option(
    "--format",
    type=click.Choice(list(dict.fromkeys([*UTTERANCE_FORMATS, *COLUMN_FORMATS, *SPAN_FORMATS]))),
    help="From tsv on, for tags or spans.  [default: as it looks]",
)
@click.option("--ref-key", metavar="KEY", help="Of REF's words, in JSON.  [default: text]")
@click.option("--hyp-key", metavar="KEY", help="Of HYP's.  [default: pred_text, or else text]")
@click.option(
    "--ref", "more", multiple=True, metavar="FILE", help="A further reference; the closest counts."
)
@click.option("--against", metavar="HYP", help="A second system, for a paired test.")
@click.option(
    "--weights",
    type=click.Choice(["unit", "sclite"]),
    default="unit",
    help="[default: unit; sclite for STM]",
)
@click.option(
    "--markup/--no-markup",
    default=None,
    help="Read sclite's { a / b } and (uh).  [default: in trn and STM]",
)
@click.option("--sentence-marks", is_flag=True, help="Score <s>, </s> and <sil> as words.")
@click.option("--by-speaker", is_flag=True, help="Add each speaker's errors.")
@click.option("--utt2spk", metavar="FILE", help="Lines of an id and its speaker, for the same.")
@options.fold
@click.option("--ignore-case", is_flag=True)
@click.option("--ignore-punctuation", is_flag=True, help="But for what is spoken, as in 3.5%.")
@options.combined(options.strict, options.scheme, options.column_reading, options.span_reading)
@click.option(
    "--field", type=click.Choice(list(CONLLU_FIELDS)), default="upos", help="CoNLL-U's tag."
)
@click.option(
    "--rate", type=options.positive, default=16_000, help="Of the samples in .phn and .wrd."
)
@options.combined(options.transcript_format, options.tier, options.encoding)
@report_options
def score(
    reference: str,
    hypothesis: str,
    unit: str,
    format: str | None,
    ref_key: str | None,
    hyp_key: str | None,
    more: tuple[str, ...],
    against: str | None,
    weights: str,
    markup: bool | None,
    sentence_marks: bool,
    by_speaker: bool,
    utt2spk: str | None,
    fold: str | None,
    ignore_case: bool,
    ignore_punctuation: bool,
    strict: bool,
    scheme: str | None,
    header: bool | None,
    comments: bool | None,
    columns: list[int] | None,
    tag_names: list[str] | None,
    text_key: str | None,
    spans_key: list[str] | None,
    offsets: str | None,
    field: str,
    rate: int,
    transcript_format: str | None,
    tier: str | None,
    encoding: str | None,
    **flags: Any,
) -> None:
    """Score the hypotheses in HYP against the references in REF. Either may be -."""
    display = Display.taken_from(flags)
    systems = [hypothesis, against] if against else [hypothesis]
    utterances = UtteranceOptions(format, encoding, sentence_marks, ref_key, hyp_key)
    if not options.is_given("unit"):
        unit = "span" if spans_key else _unit_of_files([reference, hypothesis], utterances)
    elif unit == "tag" and span_format(reference, format, encoding):
        unit = "span"
    _check_options(unit, format)
    by_speaker = by_speaker or bool(utt2spk)
    keep = bool(against) or by_speaker or display.needs_utterances

    if unit == "tag":
        reading = ColumnOptions(encoding, format, header, comments, columns)
        outcome = _score_tags([reference, *systems], reading, field, strict, scheme, keep)
    elif unit == "span":
        from structlat.cli.spans import span_outcome  # these are slow to import
        from structlat.io.spans.span_files import matched_documents
        from structlat.io.spans.span_keys import SpanOptions

        spans = SpanOptions(encoding, format, tag_names, text_key, spans_key, offsets)
        rows = list(matched_documents([reference, *systems], spans))
        if not rows:
            raise InputError(name_of(reference), "no texts to score")
        documents, *found = zip(*rows, strict=True)
        outcome = span_outcome(documents, *(list(map(spans_in, system)) for system in found))
    elif unit in _BOUNDARY_UNITS:
        outcome = _score_boundaries(
            reference, hypothesis, unit == "word-boundary", encoding, transcript_format, tier, rate
        )
    else:
        references = [reference, *more]
        files, starts = _peek(match_utterances(references, systems, utterances))
        if not starts:
            raise InputError(name_of(reference), "no utterances to score")
        if not ignore_case:
            _warn_of_case(starts[0], starts[-1])
        unit = _unit_for_script(unit, starts)
        if files.format == "stm" and not options.is_given("weights"):
            weights = "sclite"
        edit_options = EditOptions(
            unit=unit,
            weights=weights,
            fold=fold,
            ignore_case=ignore_case,
            ignore_punctuation=ignore_punctuation,
            markup=files.format in _SCLITE_FORMATS if markup is None else markup,
        )
        if more and files.format == "stm":
            raise click.UsageError("--ref does not apply to STM: write alternatives as { a / b }")
        outcome = _score_edits(len(references), len(systems), files, keep, edit_options)
        if by_speaker:
            speakers = speakers_of(outcome.ids, files, utt2spk, encoding)
            outcome = _with_speakers(outcome, speakers, _RATES[unit])
    report(replace(outcome, source=name_of(reference)), display)
