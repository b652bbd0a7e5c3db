"""Small made-up data sets."""

import random


def lexicon(size, seed=0):
    """A language with a soft c, a two-phone x, the digraph sh, and a silent final e."""
    rng, entries = random.Random(seed), {}
    while len(entries) < size:
        syllables = range(rng.randint(1, 3))
        word = "".join(
            rng.choice(["c", "t", "x", "sh", "s", "m"]) + rng.choice("aeio") for _ in syllables
        )
        spoken = word.replace("ce", "se").replace("ci", "si").replace("sh", "S").replace("x", "ks")
        entries[word] = [
            [{"S": "SH", "c": "K"}.get(c, c.upper()) for c in spoken.removesuffix("e")]
        ]
    return entries


def lexicon_text(entries):
    return "".join(
        f"{word}\t{' '.join(p)}\n" for word, variants in entries.items() for p in variants
    )
