"""The `score` command."""

from typing import Any

import click

from structlat.cli import options
from structlat.cli.report import Outcome, report, report_options
from structlat.cli.summaries import boundary_lines, error_lines, tagging_lines
from structlat.errors import InputError
from structlat.io import scored_files
from structlat.io.columns import CONLLU_FIELDS
from structlat.metrics import boundary_scores, tagging_scores
from structlat.metrics.edits import compare_each, position_by_position, summarise

_RATES = {"word": "WER", "phone": "PER", "char": "CER"}


def _edits(
    references: list[str], systems: list[str], form: str | None, encoding: str | None, **how: Any
) -> Outcome:
    form, ids, texts = scored_files.match_utterances([*references, *systems], form, encoding)
    if not ids:
        raise InputError(references[0], "no utterances to score")
    every = [
        [text for own in row for text in own] for row in zip(*texts[: len(references)], strict=True)
    ]
    found = [
        list(compare_each(zip(every, (own[0] for own in system), strict=True), **how))
        for system in texts[len(references) :]
    ]
    result = summarise(found[0]) | {"format": form, "weights": how["weights"]}
    lines = [
        *error_lines(result, _RATES[how["unit"]]),
        f"read as {form}, with {how['weights']} weights",
    ]
    return Outcome(result, lines, ids, *found)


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
    if unit in _RATES:
        report(_edits([reference, *more], systems, form, encoding, unit=unit, **how), **rest)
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
        gold, *found = scored_files.match_tags([reference, *systems], encoding, field)
        if not gold:
            raise InputError(reference, "no tags to score")
        result, ids = (
            tagging_scores(gold, found[0], strict=strict),
            [f"sentence {n + 1}" for n in range(len(gold))],
        )
        report(
            Outcome(
                result,
                tagging_lines(result),
                ids,
                *(position_by_position(gold, own) for own in found),
            ),
            **rest,
        )
    else:
        result = boundary_scores(
            *scored_files.match_boundaries([reference, hypothesis], encoding, rate)
        )
        report(Outcome(result, boundary_lines(result)), **rest)
