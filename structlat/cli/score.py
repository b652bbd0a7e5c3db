"""The `score` command."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

import click
from click.core import ParameterSource

from structlat.cli import options
from structlat.cli.report import Display, Outcome, report, report_options, tagging_outcome
from structlat.cli.summaries import boundary_lines, error_lines, speaker_lines
from structlat.errors import InputError, warn
from structlat.io import scored_files
from structlat.io.boundary_files import match_timed
from structlat.io.column_dialect import CONLLU_FIELDS, ColumnOptions
from structlat.io.documents import spans_in
from structlat.io.formats import COLUMN_FORMATS, SPAN_FORMATS
from structlat.io.scored_files import UTTERANCE_FORMATS, Row, Utterances
from structlat.io.span_files import matched_documents, span_format
from structlat.io.speakers import speakers_of
from structlat.io.text import name_of
from structlat.io.transcripts import TranscriptOptions
from structlat.metrics.boundaries import segment_scores
from structlat.metrics.chunks import tally_tags
from structlat.metrics.edits import Comparison, EditOptions, ErrorRates, compare_each, summarise

_RATES = {"word": "WER", "phone": "PER", "char": "CER"}
_BOUNDARY_UNITS = ("boundary", "word-boundary")
_SCLITE_FORMATS = ("trn", "stm")


def _warning_of_case(rows: Iterator[Row]) -> Iterator[Row]:
    """sclite ignores case, so references for it are often in capitals where hypotheses are not."""
    head = list(islice(rows, 100))
    reference, hypothesis = (" ".join(texts[side][0] for _, texts in head) for side in (0, -1))
    if (reference.isupper() and hypothesis.islower()) or (
        reference.islower() and hypothesis.isupper()
    ):
        warn("one file is in capitals and the other is not; case counts without --ignore-case")
    return chain(head, rows)


def _score_edits(
    references: list[str], systems: int, files: Utterances, keep: bool, edit_options: EditOptions
) -> Outcome:
    """Unless each utterance is to be kept for looking at, the files pass through as streams."""
    rows = files.rows if edit_options["ignore_case"] else _warning_of_case(files.rows)
    kept, first_system = list(rows) if keep else [], len(references)

    def compare(system: int) -> Iterator[Comparison]:
        pairs = (
            (sum(texts[:first_system], []), texts[first_system + system][0])
            for _, texts in kept or rows
        )
        return compare_each(pairs, **edit_options)

    by_system = [list(compare(system)) for system in range(systems)] if keep else []
    rates, weights = summarise(by_system[0] if keep else compare(0)), edit_options["weights"]
    if not rates["sentences"]:
        raise InputError(references[0], "no utterances to score")
    lines = error_lines(rates, _RATES[edit_options["unit"]])
    lines.append(f"read as {files.format}, with {weights} weights")
    result = {**rates, "format": files.format, "weights": weights}
    return Outcome(result, lines, [key for key, _ in kept], *by_system)


def _with_speakers(outcome: Outcome, speakers: Sequence[str], rate_name: str) -> Outcome:
    groups: dict[str, list[Comparison]] = {}
    for speaker, comparison in zip(speakers, outcome.compared, strict=True):
        groups.setdefault(speaker, []).append(comparison)
    rates: Mapping[str, ErrorRates] = {name: summarise(groups[name]) for name in sorted(groups)}
    lines = [*outcome.lines, "", *speaker_lines(rates, rate_name)]
    result = {**outcome.result, "speakers": rates}
    return Outcome(result, lines, outcome.ids, outcome.compared, outcome.rival)


def _score_tags(
    paths: list[str],
    reading: ColumnOptions,
    field: str,
    strict: bool,
    scheme: str | None,
    keep: bool,
) -> Outcome:
    first_lines: dict[str, int] = {}
    rows = scored_files.match_tags(paths, reading, field, first_lines)
    kept = list(rows) if keep else []
    pairs = ((tags[0], tags[1]) for tags in kept or rows)
    result = tally_tags(
        pairs, strict, scheme, lambda tag: f"{name_of(paths[0])}:{first_lines[tag]}"
    )
    if not result["tokens"]:
        raise InputError(paths[0], "no tags to score")
    return tagging_outcome(result, *zip(*kept, strict=True))


def _score_boundaries(
    reference: str, hypothesis: str, transcripts: TranscriptOptions, rate: int
) -> Outcome:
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
    help="[default: word; span for files of spans]",
)
@click.option(
    "--format",
    type=click.Choice([*UTTERANCE_FORMATS, *COLUMN_FORMATS, *SPAN_FORMATS]),
    help="From tsv on, for tags or spans.  [default: as it looks]",
)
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
@click.option("--ignore-punctuation", is_flag=True)
@options.combined(options.strict, options.scheme, options.column_reading, options.tag_names)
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
    source_of = click.get_current_context().get_parameter_source
    may_be_spans = unit == "tag" or source_of("unit") is ParameterSource.DEFAULT
    if may_be_spans and span_format(reference, format, encoding):
        unit = "span"
    by_speaker = by_speaker or bool(utt2spk)
    keep = bool(against) or by_speaker or display.needs_utterances
    has_edit_option = more or weights != "unit" or fold or ignore_case or ignore_punctuation
    has_edit_option = has_edit_option or markup or sentence_marks or by_speaker
    if unit not in _RATES and (has_edit_option or (against and unit in _BOUNDARY_UNITS)):
        raise click.UsageError(f"an option for edit distance was given with --unit {unit}")
    if (unit != "tag" and (scheme or header or comments or columns)) or (
        unit not in _BOUNDARY_UNITS and (tier or transcript_format)
    ):
        raise click.UsageError(f"an option for another kind of file was given with --unit {unit}")
    formats = {"tag": COLUMN_FORMATS, "span": SPAN_FORMATS} | dict.fromkeys(
        _RATES, UTTERANCE_FORMATS
    )
    if format is not None and format not in formats.get(unit, ()):
        raise click.UsageError(f"--format {format} does not apply to --unit {unit}")

    if unit == "tag":
        reading = ColumnOptions(encoding, format, header, comments, columns)
        outcome = _score_tags([reference, *systems], reading, field, strict, scheme, keep)
    elif unit == "span":
        from structlat.cli.spans import span_outcome  # its tokeniser is slow to import

        rows = list(matched_documents([reference, *systems], format, encoding, tag_names))
        if not rows:
            raise InputError(name_of(reference), "no texts to score")
        documents, *found = zip(*rows, strict=True)
        outcome = span_outcome(documents, *(list(map(spans_in, system)) for system in found))
    elif unit in _BOUNDARY_UNITS:
        transcripts = TranscriptOptions(unit == "word-boundary", encoding, transcript_format, tier)
        outcome = _score_boundaries(reference, hypothesis, transcripts, rate)
    else:
        references = [reference, *more]
        files = scored_files.match_utterances(
            [*references, *systems], format, encoding, sentence_marks
        )
        if files.format == "stm" and source_of("weights") is ParameterSource.DEFAULT:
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
        outcome = _score_edits(references, len(systems), files, keep, edit_options)
        if by_speaker:
            speakers = speakers_of(outcome.ids, files, utt2spk, encoding)
            outcome = _with_speakers(outcome, speakers, _RATES[unit])
    report(outcome, display)
