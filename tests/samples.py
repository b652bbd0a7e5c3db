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


def tagged(size, seed=0):
    """Sentences of (word, part of speech) with chunk tags."""
    rng, sentences, labels = random.Random(seed), [], []

    def noun_phrase():
        words = [("the", "DT")] * rng.randint(0, 1) + [
            (rng.choice(["red", "big"]), "JJ")
        ] * rng.randint(0, 1)
        words.append((rng.choice(["dog", "cat", "saw", "Zoë"]), "NN"))
        return words, ["B-NP"] + ["I-NP"] * (len(words) - 1)

    for _ in range(size):
        (subject, before), (thing, after) = noun_phrase(), noun_phrase()
        sentences.append([*subject, (rng.choice(["saw", "likes"]), "VB"), *thing, (".", ".")])
        labels.append([*before, "B-VP", *after, "O"])
    return sentences, labels


def columns_text(sentences, labels, gap=" "):
    return "".join(
        "".join(gap.join([*token, tag]) + "\n" for token, tag in zip(*pair, strict=True)) + "\n"
        for pair in zip(sentences, labels, strict=True)
    )
