"""Small seeded training runs, through public names alone, and what their models then predict.

Some labels are wrong on purpose. On clean toy data every trainer would end at the same answers.
"""

import random
from dataclasses import replace

import numpy as np

from structlat import G2P, Aligner, Recognizer, Stage, StructuredModel, Tagger
from tests import samples
from tests.conftest import FIXTURES


def noisy_tags(size, seed):
    sentences, labels = samples.tagged(size, seed)
    rng = random.Random(seed)
    return sentences, [["O"] * len(tags) if rng.random() < 0.25 else tags for tags in labels]


def noisy_lexicon(size, seed):
    rng = random.Random(seed)
    return {
        word: [[rng.choice("AEIO") if rng.random() < 0.15 else phone for phone in phones]]
        for word, [phones] in samples.lexicon(size, seed).items()
    }


def as_dicts(sentences):
    return [
        [{"word": word, "tag": tag, "size": len(word) / 4} for word, tag in s] for s in sentences
    ]


def as_vectors(sentences):
    tags = np.array(["DT", "JJ", "NN", "VB", "."])
    return [[np.append(tags == tag, len(word) / 4) for word, tag in s] for s in sentences]


def as_frames(recordings, seed):
    """In place of the audio, a noisy point in the plane every 20 ms, with a corner for each phone.

    Wider frames would leave LDA directions that separate nothing, which BLAS picks by rounding.
    """
    rng, converted = np.random.default_rng(seed), []
    corners = {"a": (2, 3), "i": (-2, 2), "m": (3, -2), "s": (-3, -3)}
    for recording in recordings:
        frames = rng.standard_normal((len(recording.source) // 320, 2))
        for phone, (start, end) in zip(recording.tokens, recording.times, strict=True):
            frames[round(start * 50) : round(end * 50)] += corners[phone]
        converted.append(replace(recording, source=frames))
    return converted


def as_words(recordings, seed):
    texts = samples.sentences(len(recordings), seed)
    return [replace(r, tokens=text, times=None) for r, text in zip(recordings, texts, strict=True)]


def signs(x):
    return [(y, None, y * np.asarray(x) / 2) for y in (1, -1)]


def points(size, seed):
    rng = np.random.default_rng(seed)
    inputs = rng.standard_normal((size, 3))
    return inputs, np.sign(inputs @ [1, -2, 0.5] + rng.standard_normal(size)).astype(int)


def tagger_run(convert=list, loss="hamming", **params):
    (sentences, labels), (new, _) = noisy_tags(80, 0), samples.tagged(4, seed=1)
    return (
        lambda: Tagger(seed=3, epochs=2, loss=loss, **params).fit(convert(sentences), labels),
        lambda model: [model.predict_nbest(convert(new), 2), model.predict_marginals(convert(new))],
    )


def certified_tagger():
    tagger = Tagger(seed=3, epochs=2)
    tagger.certify(*noisy_tags(80, 0), draws=100)
    return tagger


def g2p_run(**params):
    return (
        lambda: G2P(seed=3, epochs=2, **params).fit(noisy_lexicon(60, 0)),
        lambda model: model.predict_nbest(list(samples.lexicon(10, seed=1)), 2),
    )


def timings(model, recordings):
    return [[list(s[:3]) for s in found.phones] for found in model.align(recordings)]


def speech_run(kind, *conversions, init=None, **params):
    def recordings(size, seed):
        found = samples.recordings(size, seed)
        for convert in conversions:
            found = convert(found, seed)
        return found

    def predict(model):
        new = recordings(4, seed=1)
        return [model.predict(new) if kind is Recognizer else [], timings(model, new)]

    start = init and FIXTURES / init
    return lambda: kind(seed=3, epochs=2, **params).fit(recordings(12, 0), init=start), predict


FRAMES = {"frame_shift": 0.02, "random_features": 10}

# For each name, a function that trains a model and one that lists its predictions.
RUNS = {
    "tag": tagger_run(),
    "tag-costs": tagger_run(loss={"B-NP": {"O": 3}}, substates=2, surrogate="ramp", cccp=1),
    "tag-edit": tagger_run(loss="edit", template="U:%x[0,0]\nU:%x[-1,1]\nB", jobs=2),
    "tag-dicts": tagger_run(as_dicts, surrogate="log"),
    "tag-vectors": tagger_run(as_vectors, stages=[Stage("hinge", optimiser="sgd", rate=0.01)]),
    "tag-certified": (
        certified_tagger,
        lambda model: [
            model.certificate_.bound,
            model.noisy(1).predict_nbest(samples.tagged(4, seed=1)[0], 1),
        ],
    ),
    "g2p": g2p_run(),
    "g2p-hamming": g2p_run(loss="hamming", surrogate="hinge"),
    "speech": speech_run(Recognizer, random_features=20),
    "speech-continued": speech_run(Recognizer, as_words, init="format1-speech.model"),
    "speech-frames": speech_run(Recognizer, as_frames, **FRAMES),
    "speech-hamming": speech_run(Recognizer, as_frames, loss="hamming", **FRAMES),
    "speech-words": speech_run(Recognizer, as_frames, as_words, lexicon=samples.WORDS, **FRAMES),
    "aligner": speech_run(Aligner, as_frames, networks=False, **FRAMES),
    "aligner-continued": speech_run(
        Aligner, init="format1-aligner.model", loss="tau-alignment", tau=0.002
    ),
    "custom": (
        lambda: StructuredModel(signs, seed=3, epochs=3).fit(*points(80, 0)),
        lambda model: [model.predict(points(20, 1)[0]), model.weights_.tolist()],
    ),
}


def learning_curve(model):
    return [[r["surrogate"], r["objective"], r["dev_loss"]] for r in model.history_]
