"""Small made-up data sets."""

import random

import numpy as np

from structlat import Recording, Turn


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


TONES = {"a": (700, 1200), "i": (300, 2400), "m": (200, 900), "s": (3000, 3600)}
WORDS = {
    "MA": [["m", "a"]],
    "SI": [["s", "i"]],
    "MIS": [["m", "i", "s"]],
    "SAM": [["s", "a", "m"], ["s", "i", "m"]],
}


def spoken(words, seed=0, rate=16000, pause=0.35):
    """Samples in which each phone is two tones, the phones, and their times."""
    rng = random.Random(seed)
    phones = [phone for word in words for phone in WORDS[word][0]]
    edges = np.cumsum([0.35, *(rng.uniform(0.06, 0.14) for _ in phones)])
    clock = np.arange(round((edges[-1] + pause) * rate)) / rate
    samples = (
        0.002 * (rate / 16000) ** 0.5 * np.random.default_rng(seed).standard_normal(len(clock))
    )
    times = list(zip(edges.tolist(), edges[1:].tolist(), strict=False))
    for phone, (start, end) in zip(phones, times, strict=True):
        inside = (start <= clock) & (clock < end)
        for hertz in TONES[phone]:
            samples[inside] += 0.2 * np.sin(
                2 * np.pi * hertz * rng.uniform(0.97, 1.03) * clock[inside]
            )
    return samples, phones, times


def sentences(size, seed=0):
    """Lists of words in which no phone follows itself."""
    rng, found = random.Random(seed), []
    while len(found) < size:
        words = rng.choices(list(WORDS), k=rng.randint(1, 4))
        if all(a[-1] != b[0] for a, b in zip(words, words[1:], strict=False)):
            found.append(words)
    return found


def recordings(size, seed=0):
    spoken_words = (spoken(words, 1000 * seed + i) for i, words in enumerate(sentences(size, seed)))
    return [Recording(*parts, speaker=f"speaker{seed}") for parts in spoken_words]


def ambiguous_names(size, seed=0):
    """Sentences `CUE NAME .` with a new name each. After cue n, it is a person n times in 10."""
    rng, sentences, labels = random.Random(seed), [], []
    for _ in range(size):
        cue = rng.choice([1, 3, 5, 7, 9])
        sentences.append([(f"cue{cue}",) * 2, (str(rng.random()), "name"), (".", ".")])
        labels.append(["O", "B-PER" if rng.random() < cue / 10 else "O", "O"])
    return sentences, labels


# For those: the name itself, by which a model can learn its training set by heart, and the cue.
NAME_AND_CUE = "U0:%x[0,0]\nU1:%x[-1,1]\nB"


def interview(turns, seed=0):
    """Sentences end to end, with their Turns, and each word's (label, start, end, speaker)."""
    audio, spans, words, clock = [], [], [], 0.0
    for number, sentence in enumerate(sentences(turns, seed)):
        samples, _, times = spoken(sentence, 1000 * seed + number)
        speaker, phones = ["Ann", "Zoë"][number % 2], iter(times)
        for word in sentence:
            own = [next(phones) for _ in WORDS[word][0]]
            words.append((word, clock + own[0][0], clock + own[-1][1], speaker))
        spans.append(Turn(clock, clock + len(samples) / 16000, " ".join(sentence), speaker))
        audio.append(samples)
        clock = spans[-1].end
    return np.concatenate(audio), spans, words
