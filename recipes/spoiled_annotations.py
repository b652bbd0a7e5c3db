"""How many spoiled annotations `proofread` finds, when one in fifty has been spoiled.

The mistakes are simulated. The rest of each list counts as wrong, even where it has found a mistake
of the corpus's own.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from corpora import nltk_corpora, wikigold
from recipes.iob import Entity, entities_of

SHARE = 0.02
KINDS = "wrong label", "wrong edges", "missed span", "spurious span"
CORPORA = {
    "wikigold": lambda: wikigold.splits()["train"],
    "spanish-dev": lambda: nltk_corpora.conll2002("esp")["dev"],
    "dutch-dev": lambda: nltk_corpora.conll2002("ned")["dev"],
    "treebank": lambda: nltk_corpora.treebank()["train"],  # parts of speech
}


class Mistake(NamedTuple):
    kind: str
    sentence: int
    start: int
    end: int
    truth: list[Entity]


def spoiled_forms(
    kind: str, entity: Entity, words: list[str], tags: list[str], types: list[str]
) -> list[Entity | None]:
    """Return each entity that a mistake of this kind could put in this one's place, or add."""
    start, end, label = entity
    free = {place for place, tag in enumerate(tags) if tag == "O"}
    if kind == "wrong label":
        return [(start, end, other) for other in types if other != label]
    if kind == "wrong edges":
        allowed = free | set(range(start, end))
        moved = (start - 1, end), (start + 1, end), (start, end - 1), (start, end + 1)
        return [(a, b, label) for a, b in moved if a < b and allowed.issuperset(range(a, b))]
    if kind == "spurious span":
        return [(place, place + 1, label) for place in sorted(free) if words[place].isalpha()]
    return [None]


def spoil_entities(
    sentences: list[list[str]], labels: list[list[str]], kinds: tuple[str, ...], rng: random.Random
) -> list[Mistake]:
    """Change `labels`, with the kinds in turn and at most one mistake in a sentence."""
    entities = [(number, e) for number, tags in enumerate(labels) for e in entities_of(tags)]
    types, wanted = sorted({entity[2] for _, entity in entities}), round(SHARE * len(entities))
    mistakes: dict[int, Mistake] = {}
    while len(mistakes) < wanted:
        kind, (number, entity) = kinds[len(mistakes) % len(kinds)], rng.choice(entities)
        tags = labels[number]
        forms = spoiled_forms(kind, entity, sentences[number], tags, types)
        if number in mistakes or not forms:
            continue
        spoiled, truth = rng.choice(forms), [] if kind == "spurious span" else [entity]
        for start, end, _ in truth:
            tags[start:end] = ["O"] * (end - start)
        if spoiled:
            start, end, label = spoiled
            tags[start:end] = [f"B-{label}", *[f"I-{label}"] * (end - start - 1)]
        mistakes[number] = Mistake(kind, number, *(spoiled or entity)[:2], truth)
    return list(mistakes.values())


def spoil_tags(labels: list[list[str]], rng: random.Random) -> list[Mistake]:
    """Give some tokens the tag of another token, so that common tags are the common mistakes."""
    tokens = [(number, n, tag) for number, tags in enumerate(labels) for n, tag in enumerate(tags)]
    mistakes = []
    for number, place, tag in rng.sample(tokens, round(SHARE * len(tokens))):
        while labels[number][place] == tag:
            labels[number][place] = rng.choice(tokens)[2]
        mistakes.append(Mistake("wrong tag", number, place, place + 1, [(place, place + 1, tag)]))
    return mistakes


def proofread(
    sentences: list[list[str]], labels: list[list[str]], count: int, flags: list[str]
) -> list[tuple[int, dict]]:
    """Run the command on a column file. Return its doubts in order, each with its sentence."""
    lines, sentence_at = list[str](), dict[int, int]()
    for number, (words, tags) in enumerate(zip(sentences, labels, strict=True)):
        lines += [*map("\t".join, zip(words, tags, strict=True)), ""]
        sentence_at |= dict.fromkeys(range(len(lines) - len(words), len(lines)), number)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "spoiled.conll")).write_text("\n".join(lines), "utf-8")
        command = [sys.executable, "-m", "structlat", "proofread", str(path), "--no-comments"]
        run = subprocess.run([*command, "--count", str(count), *flags], capture_output=True)
    if run.returncode:
        sys.exit(run.stderr.decode())
    doubts = [doubt for line in run.stdout.splitlines() for doubt in json.loads(line)["doubts"]]
    doubts.sort(key=lambda doubt: doubt["rank"])
    return [(sentence_at[int(doubt["source"].rpartition(":")[2])], doubt) for doubt in doubts]


def find_mistakes(mistakes: list[Mistake], doubts: list[tuple[int, dict]]) -> dict[int, bool]:
    """Return the mistakes that a doubt overlaps, and whether it suggests just what was there."""
    found = {}
    for index, mistake in enumerate(mistakes):
        for sentence, doubt in doubts:
            if sentence == mistake.sentence and any(
                span["start"] < mistake.end and mistake.start < span["end"]
                for span in doubt["annotated"] + doubt["suggested"]
            ):
                suggested = [(s["start"], s["end"], s["label"]) for s in doubt["suggested"]]
                found[index] = suggested == mistake.truth
    return found


def measure(corpus: str, kinds: tuple[str, ...], seeds: list[int], flags: list[str]) -> None:
    tokens, true_labels = CORPORA[corpus]()
    sentences = [[t if isinstance(t, str) else t[0] for t in sentence] for sentence in tokens]
    shares, in_longer, restored = [], [], list[bool]()
    planted, listed = Counter[str](), Counter[str]()
    for seed in seeds:
        labels, rng = [list(tags) for tags in true_labels], random.Random(seed)
        mistakes = (
            spoil_entities(sentences, labels, kinds, rng) if kinds else spoil_tags(labels, rng)
        )
        doubts = proofread(sentences, labels, 3 * len(mistakes), flags)
        found = find_mistakes(mistakes, doubts[: len(mistakes)])
        shares.append(len(found) / len(mistakes))
        in_longer.append(len(find_mistakes(mistakes, doubts)) / len(mistakes))
        restored += found.values()
        planted.update(mistake.kind for mistake in mistakes)
        listed.update(mistakes[index].kind for index in found)
    by_kind = ", ".join(f"{kind} {listed[kind] / planted[kind]:.0%}" for kind in planted)
    print(
        f"{corpus}: of {len(mistakes):,} mistakes, {statistics.mean(shares):.1%} are in a list of "
        f"that length ({min(shares):.0%} to {max(shares):.0%} over {len(seeds)} seeds; {by_kind}), "
        f"and {statistics.mean(in_longer):.1%} in one three times as long. The suggestion is the "
        f"original for {statistics.mean(restored):.0%} of those in the shorter list.",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to the command.")
    parser.add_argument("corpus", choices=list(CORPORA))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    parser.add_argument("--only", choices=KINDS, help="one kind of mistake, in place of the mix")
    options, flags = parser.parse_known_args()
    kinds = () if options.corpus == "treebank" else (options.only,) if options.only else KINDS
    measure(options.corpus, kinds, options.seeds, flags)


if __name__ == "__main__":
    main()
