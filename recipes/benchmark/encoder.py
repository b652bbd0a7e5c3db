"""A tagger with an encoder, on 8-bit integers and on floats."""

from functools import partial
from pathlib import Path

import torch

from recipes import spans
from recipes.benchmark.measure import heading, interleaved, row
from structlat import Tagger

_SMALL = "sentence-transformers/all-MiniLM-L6-v2"


def main(folder: Path) -> None:
    torch.set_num_threads(1)
    sentences, labels = spans.words_only("wikigold")["train"]
    given = sentences[100:200]
    words = sum(map(len, given))
    heading("Words a second", "floats", "integers")
    for name in (spans.ENCODERS["wikigold"], _SMALL):
        taggers = (
            Tagger(encoder=name, int8=int8).fit(sentences[:20], labels[:20])
            for int8 in (True, False)
        )
        ours, theirs = interleaved(*[partial(tagger.predict, given) for tagger in taggers])
        row(name, words / ours, words / theirs, "higher")
