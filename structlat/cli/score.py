"""The `score` command."""

from collections.abc import Iterator
from typing import Any

import click

from structlat.cli import options
from structlat.cli.report import Display, Outcome, report, report_options, tagging_outcome
from structlat.cli.summaries import boundary_lines, error_lines
from structlat.errors import InputError
from structlat.io import scored_files
from structlat.io.column_dialect import COLUMN_FORMATS, CONLLU_FIELDS
from structlat.io.scored_files import UTTERANCE_FORMATS
from structlat.metrics import boundary_scores
from structlat.metrics.chunks import tally_tags
from structlat.metrics.edits import Comparison, EditOptions, compare_each, summarise

_RATES = {"word": "WER", "phone": "PER", "char": "CER"}


def _score_edits(
    references: list[str],
    systems: list[str],
    format: str | None,
    encoding: str | None,
    keep: bool,
    edit_options: EditOptions,
) -> Outcome:
    """Unless each utterance is to be kept for looking at, the files pass through as streams."""
    format, rows = scored_files.match_utterances([*references, *systems], format, encoding)
    kept, first_system = list(rows) if keep else [], len(references)

    def compare(system: int) -> Iterator[Comparison]:
        pairs = (
            (sum(texts[:first_system], []), texts[first_system + system][0])
            for _, texts in kept or rows
        )
        return compare_each(pairs, **edit_options)

    by_system = [list(compare(system)) for system in range(len(systems))] if keep else []
    rates, weights = summarise(by_system[0] if keep else compare(0)), edit_options["weights"]
    if not rates["sentences"]:
        raise InputError(references[0], "no utterances to score")
    lines = error_lines(rates, _RATES[edit_options["unit"]])
    lines.append(f"read as {format}, with {weights} weights")
    result = {**rates, "format": format, "weights": weights}
    return Outcome(result, lines, [key for key, _ in kept], *by_system)


def _score_tags(
    paths: list[str], format: str | None, encoding: str | None, field: str, strict: bool, keep: bool
) -> Outcome:
    rows = scored_files.match_tags(paths, format, encoding, field)
    kept = list(rows) if keep else []
    result = tally_tags(((tags[0], tags[1]) for tags in kept or rows), strict)
    if not result["tokens"]:
        raise InputError(paths[0], "no tags to score")
    return tagging_outcome(result, *zip(*kept, strict=True))


@click.command()
@click.argument("reference", metavar="REF")
@click.argument("hypothesis", metavar="HYP")
@click.option(
    "--unit", type=click.Choice([*_RATES, "tag", "boundary"]), default="word", show_default=True
)
@click.option(
    "--format",
    type=click.Choice([*UTTERANCE_FORMATS, *COLUMN_FORMATS]),
    help="From tsv on, for --unit tag.  [default: as it looks]",
)
@click.option(
    "--ref", "more", multiple=True, metavar="FILE", help="A further reference; the closest counts."
)
@click.option("--against", metavar="HYP", help="A second system, for a paired test.")
@click.option("--weights", type=click.Choice(["unit", "sclite"]), default="unit", show_default=True)
@options.fold
@click.option("--ignore-case", is_flag=True)
@click.option("--ignore-punctuation", is_flag=True)
@options.strict
@click.option(
    "--field", type=click.Choice(list(CONLLU_FIELDS)), default="upos", help="CoNLL-U's tag."
)
@click.option("--rate", type=options.positive, default=16_000, help="Of the samples in .phn files.")
@options.encoding
@report_options
def score(
    reference: str,
    hypothesis: str,
    unit: str,
    format: str | None,
    more: tuple[str, ...],
    against: str | None,
    weights: str,
    fold: str | None,
    ignore_case: bool,
    ignore_punctuation: bool,
    strict: bool,
    field: str,
    rate: int,
    encoding: str | None,
    **flags: Any,
) -> None:
    """Score the hypotheses in HYP against the references in REF. Either may be -."""
    display = Display.taken_from(flags)
    systems = [hypothesis, against] if against else [hypothesis]
    keep = bool(against) or display.needs_utterances
    has_edit_option = more or weights != "unit" or fold or ignore_case or ignore_punctuation
    if unit not in _RATES and (has_edit_option or (against and unit == "boundary")):
        raise click.UsageError(f"an option for edit distance was given with --unit {unit}")
    formats = {"tag": COLUMN_FORMATS, "boundary": ()}.get(unit, UTTERANCE_FORMATS)
    if format is not None and format not in formats:
        raise click.UsageError(f"--format {format} does not apply to --unit {unit}")

    if unit == "tag":
        outcome = _score_tags([reference, *systems], format, encoding, field, strict, keep)
    elif unit == "boundary":
        result = boundary_scores(
            *scored_files.match_boundaries(reference, hypothesis, encoding, rate)
        )
        outcome = Outcome(result, boundary_lines(result))
    else:
        edit_options = EditOptions(
            unit=unit,
            weights=weights,
            fold=fold,
            ignore_case=ignore_case,
            ignore_punctuation=ignore_punctuation,
        )
        outcome = _score_edits([reference, *more], systems, format, encoding, keep, edit_options)
    report(outcome, display)
