"""Pronouncing running text with `english-g2p`, beside g2p_en and eSpeak NG.

g2p_en needs NLTK's `cmudict` and `averaged_perceptron_tagger_eng`, and phonemizer needs eSpeak NG.
"""

import random
from collections.abc import Callable
from pathlib import Path

import g2p_en
from phonemizer.backend import EspeakBackend

import structlat
from corpora import homographs
from recipes.benchmark.measure import heading, interleaved, row


def main(folder: Path) -> None:
    """The text is Wikipedia's. Each round has new sentences, and loading is left out."""
    sentences = [example.sentence for example in homographs.examples("train")]
    random.Random(0).shuffle(sentences)
    parts = [sentences[first::3] for first in range(3)]
    words = sum(len(sentence.split()) for sentence in sentences) / 3
    model, another = (structlat.load("english-g2p") for _ in range(2))
    neural = g2p_en.G2p()
    espeak = EspeakBackend("en-us", preserve_punctuation=True, with_stress=True)
    assert isinstance(model, structlat.G2P) and isinstance(another, structlat.G2P)

    def in_turn(pronounce: Callable[[list[str]], object]) -> Callable[[], object]:
        remaining = iter(parts)
        pronounce(["They record $5 of zyxwq."])
        return lambda: pronounce(next(remaining))

    ours, singly, *peers = interleaved(
        in_turn(model.predict_text),
        in_turn(lambda texts: [another.predict_text([text]) for text in texts]),
        in_turn(lambda texts: list(map(neural, texts))),
        in_turn(espeak.phonemize),
    )
    for name, theirs in zip(["g2p_en", "phonemizer"], peers, strict=True):
        heading("Running text, words a second", name)
        row(f"{len(parts[0]):,} sentences in a call", words / ours, words / theirs, "higher")
        row("one sentence in a call", words / singly, words / theirs, "higher")
