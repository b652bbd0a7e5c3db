"""CTC beam search beside pyctcdecode, on wav2vec 2.0's letters for the TIMIT sample.

Each recording is heard clean, and with white noise at 10 dB. Half of the speakers choose each
decoder's two weights for a trigram model of the Brown corpus, and the other half test.
"""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pyctcdecode
import soundfile
from numpy.typing import NDArray

from corpora import nltk_corpora, timit
from recipes import wav2vec
from recipes.benchmark.measure import heading, interleaved, row
from structlat import Recording, decode, metrics

Frames = NDArray[np.float32]
Decoder = Callable[[list[Frames]], list[str]]

LABELS = ["", "<s>", "</s>", "<unk>", *" etaonihsrdlumwcfgypbvk'xjqz"]
WEIGHTS = list(product([0.125, 0.25, 0.5, 1.0], [-4.5, -3.0, -1.5, 0.0, 1.5]))
_DISCOUNT = 0.75


def text_of(recording: Recording) -> str:
    return " ".join(Path(str(recording.source)).with_suffix(".wrd").read_text().split()[2::3])


def letter_scores(recordings: list[Recording], cache: Path) -> list[Frames]:
    """For each recording, clean and then noisy."""
    if not cache.exists():
        import torch
        from transformers import Wav2Vec2ForCTC

        network, found = Wav2Vec2ForCTC.from_pretrained(wav2vec.MODEL).eval(), []
        rng = np.random.default_rng(0)
        for recording, noise in product(recordings, [0, 10**-0.5]):
            samples = soundfile.read(recording.source)[0]
            samples = samples + noise * samples.std() * rng.standard_normal(len(samples))
            samples = torch.tensor((samples - samples.mean()) / samples.std()).float()
            with torch.no_grad():
                found.append(network(samples[None]).logits[0].log_softmax(1).numpy())
        cache.parent.mkdir(parents=True, exist_ok=True)
        np.savez(cache, *found)
    return list(np.load(cache).values())


def brown_sentences(left_out: list[str]) -> Iterator[list[str]]:
    """Some of TIMIT's sentences come from Brown, and the model must not know them."""
    for sentence in nltk_corpora.brown()["train"][0]:
        words = " ".join(sentence).lower().replace("-", " ").split()
        words = [word for word in words if word[0].isalpha() and set(word) <= set(LABELS)]
        joined = " ".join(words)
        if words and not any(text[:25] in joined or text[-25:] in joined for text in left_out):
            yield ["<s>", *words, "</s>"]


def write_trigrams(sentences: Iterator[list[str]], path: Path) -> None:
    """With interpolated absolute discounting."""
    counts: Counter[tuple[str, ...]] = Counter({("<unk>",): 5000})
    for words, order in product(sentences, (1, 2, 3)):
        counts.update(tuple(words[n : n + order]) for n in range(len(words) - order + 1))
    totals, kinds = Counter[tuple[str, ...]](), Counter(ngram[:-1] for ngram in counts)
    for ngram, count in counts.items():
        totals[ngram[:-1]] += count
    backoff = {context: _DISCOUNT * kinds[context] / total for context, total in totals.items()}
    chances: dict[tuple[str, ...], float] = {(): 1 / kinds[()]}
    sections: list[list[str]] = [[], [], []]
    for ngram in sorted(counts, key=len):
        own = (counts[ngram] - _DISCOUNT) / totals[ngram[:-1]]
        chances[ngram] = own + backoff[ngram[:-1]] * chances[ngram[1:]]
        weight = f"\t{math.log10(backoff[ngram]):.4f}" if ngram in backoff else ""
        sections[len(ngram) - 1].append(
            f"{math.log10(chances[ngram]):.4f}\t{' '.join(ngram)}{weight}"
        )
    lines = ["\\data\\", *(f"ngram {n}={len(section)}" for n, section in enumerate(sections, 1))]
    for order, section in enumerate(sections, 1):
        lines += ["", f"\\{order}-grams:", *section]
    path.write_text("\n".join([*lines, "", "\\end\\", ""]))


def ours(vocabulary: decode.Vocabulary, width: int, weight: float, bonus: float) -> Decoder:
    search = partial(decode.ctc_beam_search, beam=width, vocabulary=vocabulary)
    return lambda batch: [
        search(frames, lm_weight=weight, word_bonus=bonus)[0].text or "" for frames in batch
    ]


def theirs(
    peer: pyctcdecode.BeamSearchDecoderCTC, width: int, weight: float, bonus: float
) -> Decoder:
    def search(batch: list[Frames]) -> list[str]:
        peer.reset_params(alpha=weight, beta=bonus)
        return [peer.decode(frames, beam_width=width) for frames in batch]

    return search


def word_error(decoder: Decoder, pairs: list[tuple[Frames, str]]) -> float:
    found = decoder([frames for frames, _ in pairs])
    return 100 * metrics.error_rates([text for _, text in pairs], found)["rate"]


def main(folder: Path) -> None:
    logging.getLogger("pyctcdecode").setLevel(logging.ERROR)
    recordings = [recording for split in timit.sample().values() for recording in split]
    speakers = sorted({str(recording.speaker) for recording in recordings})
    dev, test = list[tuple[Frames, str]](), list[tuple[Frames, str]]()
    for number, frames in enumerate(letter_scores(recordings, Path("out", "timit-letters.npz"))):
        recording = recordings[number // 2]
        (dev if recording.speaker in speakers[::2] else test).append((frames, text_of(recording)))
    write_trigrams(brown_sentences(list(map(text_of, recordings))), folder / "brown.arpa")
    batch = [frames for frames, _ in test]
    heading("CTC beam search", "pyctcdecode")
    for model in (None, str(folder / "brown.arpa")):
        makers = (
            partial(ours, decode.Vocabulary(LABELS, language_model=model)),
            partial(theirs, pyctcdecode.build_ctcdecoder(LABELS, model)),
        )
        grid = WEIGHTS if model else [(0.0, 0.0)]
        chosen = [
            grid[int(np.argmin([word_error(make(10, *weights), dev) for weights in grid]))]
            for make in makers
        ]
        for width in (10, 100):
            first, second = (make(width, *w) for make, w in zip(makers, chosen, strict=True))
            name = f"{'trigrams' if model else 'no model'}, width {width}"
            seconds = interleaved(partial(first, batch), partial(second, batch), rounds=2)
            row(
                f"{name}: frames a second",
                sum(map(len, batch)) / seconds[0],
                sum(map(len, batch)) / seconds[1],
                "higher",
            )
            row(f"{name}: WER", word_error(first, test), word_error(second, test), None)
    print(f"\nThe weights chosen, ours and theirs: {chosen}")
