"""The `score` command."""

from collections.abc import Iterator
from typing import Any

import click

from structlat.cli import options
from structlat.cli.report import Outcome, report, report_options, tagging_outcome
from structlat.cli.summaries import boundary_lines, error_lines
from structlat.errors import InputError
from structlat.io import scored_files
from structlat.io.column_dialect import CONLLU_FIELDS
from structlat.metrics import boundary_scores
from structlat.metrics.chunks import tally_tags
from structlat.metrics.edits import Compared, compare_each, summarise

_RATES = {"word": "WER", "phone": "PER", "char": "CER"}


def _edits(
    references: list[str],
    systems: list[str],
    form: str | None,
    encoding: str | None,
    keep: bool,
    **how: Any,
) -> Outcome:
    """Unless each utterance is to be kept for looking at, the files pass through as streams."""
    form, rows = scored_files.match_utterances([*references, *systems], form, encoding)
    kept, count = list(rows) if keep else [], len(references)

    def compared(system: int) -> Iterator[Compared]:
        texts = (texts for _, texts in kept or rows)
        return compare_each(((sum(own[:count], []), own[system][0]) for own in texts), **how)

    found = [list(compared(count + index)) for index in range(len(systems) if keep else 0)]
    result = summarise(found[0] if keep else compared(count))
    if not result["sentences"]:
        raise InputError(references[0], "no utterances to score")
    result |= {"format": form, "weights": how["weights"]}
    lines = [
        *error_lines(result, _RATES[how["unit"]]),
        f"read as {form}, with {how['weights']} weights",
    ]
    return Outcome(result, lines, [key for key, _ in kept], *found)


def _tags(paths: list[str], encoding: str | None, field: str, strict: bool, keep: bool) -> Outcome:
    rows = scored_files.match_tags(paths, encoding, field)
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
    "--format", "form", type=click.Choice(scored_files.FORMATS), help="[default: as it looks]"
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
    form: str | None,
    more: tuple[str, ...],
    against: str | None,
    strict: bool,
    field: str,
    rate: int,
    encoding: str | None,
    **rest: Any,
) -> None:
    """Score the hypotheses in HYP against the references in REF. Either may be -."""
    how = {
        name: rest.pop(name) for name in ("weights", "fold", "ignore_case", "ignore_punctuation")
    }
    systems = [hypothesis, against] if against else [hypothesis]
    keep = bool(against) or any(value for name, value in rest.items() if name != "as_json")
    if unit in _RATES:
        report(_edits([reference, *more], systems, form, encoding, keep, unit=unit, **how), **rest)
        return
    if (
        more
        or form
        or how.pop("weights") != "unit"
        or any(how.values())
        or (against and unit != "tag")
    ):
        raise click.UsageError(f"an option for edit distance was given with --unit {unit}")
    if unit == "tag":
        report(_tags([reference, *systems], encoding, field, strict, keep), **rest)
    else:
        result = boundary_scores(
            *scored_files.match_boundaries([reference, hypothesis], encoding, rate)
        )
        report(Outcome(result, boundary_lines(result)), **rest)
