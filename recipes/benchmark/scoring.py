"""Word error rate beside jiwer and kaldialign, from strings, with counts of each kind of edit."""

import random
from pathlib import Path

import jiwer
import kaldialign

from recipes.benchmark.measure import STRUCTLAT, heading, interleaved, row, run
from structlat import metrics


def random_pair(rng: random.Random, length: int) -> tuple[str, str]:
    """A reference, and a hypothesis with about 20% errors."""
    reference = [f"word{rng.randrange(5000)}" for _ in range(length)]
    choices = ([[word], ["other"], [], [word, "extra"]] for word in reference)
    return " ".join(reference), " ".join(
        w for outcomes in choices for w in rng.choices(outcomes, [80, 10, 5, 5])[0]
    )


def main(folder: Path) -> None:
    rng = random.Random(0)
    pairs = [random_pair(rng, 20) for _ in range(20_000)]
    references, hypotheses = [a for a, _ in pairs], [b for _, b in pairs]
    ours, *theirs = interleaved(
        lambda: metrics.error_rates(references, hypotheses),
        lambda: jiwer.process_words(references, hypotheses),
        lambda: sum(kaldialign.edit_distance(a.split(), b.split())["total"] for a, b in pairs),
        rounds=5,
    )
    heading("Scoring 20,000 pairs of 20 words", "peer")
    for peer, seconds in zip(("jiwer", "kaldialign"), theirs, strict=True):
        row(f"pairs a second, beside {peer}", len(pairs) / ours, len(pairs) / seconds, "higher")
    for name, text in zip(("ref", "hyp"), random_pair(rng, 100_000), strict=True):
        (folder / name).write_text(text)
    done = run([*STRUCTLAT, "score", folder / "ref", folder / "hyp", "--format", "lines"])
    print(f"\nOne pair of 100,000 words: {done.seconds:.1f} s, {done.mebibytes:.0f} MiB")
