"""One of each kind of model that commit 402c1b5 could store, and what to ask of it.

`python -m tests.released.stored`, in a checkout of that commit, wrote the folder `402c1b5`.
"""

import gzip
import json
import pickle
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np

import structlat
from structlat import G2P, Aligner, Recognizer, StructuredModel, Tagger, decode, losses
from tests import samples
from tests.released import runs

FOLDER = Path(__file__).with_name("402c1b5")
ENCODER = FOLDER / "encoder"
NEW = samples.tagged(3, seed=1)[0]
TEXTS = ["Ada Lovelace left St. Louis.", "It rained in London. Alan left."]
SPANS = [[(0, 12, "PER"), (18, 27, "LOC")], [(13, 19, "LOC"), (21, 25, "PER")]]
DEV = runs.noisy_lexicon(40, 2)
LOG_PROBS = np.log([[0.1, 0.1, 0.5, 0.3], [0.1, 0.1, 0.1, 0.7], [0.6, 0.2, 0.1, 0.1]])


def words_of(sentences):
    return [[word for word, _ in sentence] for sentence in sentences]


def mixed(sentences):
    return [[(word, {"tag": tag}, np.ones(2) * len(word)) for word, tag in s] for s in sentences]


def tagger(convert=list, size=45, **params):
    sentences, labels = runs.noisy_tags(size, 0)
    return (
        lambda: Tagger(epochs=2, **params).fit(convert(sentences), labels),
        lambda model: [model.predict_nbest(convert(NEW), 2), model.top_features(3)],
    )


def spans_of(model):
    found = model.predict_spans(["Alan left St. Louis. It rained in Paris."])[0]
    return [[span.start, span.end, span.label, span.confidence] for span in found]


def with_encoder():
    import torch
    import transformers

    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "the", "red", "big", "dog", "cat", "saw", "."]
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    config = transformers.BertConfig(
        vocab_size=len(pieces), num_hidden_layers=4, max_position_embeddings=36, **sizes
    )
    transformers.BertModel(config).save_pretrained(ENCODER)
    transformers.BertTokenizer(vocab={p: n for n, p in enumerate(pieces)}).save_pretrained(ENCODER)
    with tempfile.TemporaryDirectory() as folder:  # so that the model has to be told where it is
        return tagger(words_of, encoder=shutil.copytree(ENCODER, Path(folder, "encoder")))[0]()


def with_small_networks():
    with mock.patch("structlat.speech.boundary_network._HIDDEN", 4):
        return Aligner(random_features=10).fit(samples.recordings(6))


def certified(model, *data):
    model.certify(*data, draws=100)
    return model


def pronunciations(model):
    return model.predict_nbest(list(samples.lexicon(4, seed=1)), 2, probabilities=True)


def frames(size, seed, words=False):
    found = runs.as_frames(samples.recordings(size, seed), seed)
    found = [replace(r, speaker=f"speaker{n % 4}") for n, r in enumerate(found)]
    return runs.as_words(found, seed) if words else found


def recognised(model):
    new = frames(3, 1, words=model.lexicon_ is not None)
    return [model.predict(new), runs.timings(model, new)]


def word_times(model):
    return runs.timings(model, runs.as_words(samples.recordings(2, 1), 1))


# For each name, a function that trains a model and one that lists its predictions.
KINDS = {
    "tag": tagger(words_of),
    "tag-f2": tagger(loss=losses.ChunkF(2), template="U:%x[0,0]\nU:%x[-1,1]\nB"),
    "tag-tied": tagger(runs.as_dicts),
    "tag-vectors": tagger(runs.as_vectors),
    "tag-mixed": tagger(mixed, size=9),
    "tag-incomplete": tagger(runs.as_dicts, incomplete=0.3, unknown_label="_"),
    "tag-text": (
        lambda: Tagger(gazetteers=[{"town": ["Paris", "London"]}]).fit(TEXTS * 20, SPANS * 20),
        spans_of,
    ),
    "tag-encoder": (
        with_encoder,
        lambda model: model.set_params(encoder=ENCODER).predict_nbest(words_of(NEW), 2),
    ),
    "g2p": (lambda: G2P(epochs=2).fit(runs.noisy_lexicon(20, 0), dev=DEV), pronunciations),
    "g2p-high": (
        lambda: G2P(effort="high", epochs=1).fit(samples.lexicon(20), dev=DEV),
        pronunciations,
    ),
    "g2p-certified": (
        lambda: certified(G2P(epochs=1), samples.lexicon(30)),
        lambda model: [model.certificate_.bound, model.noisy(1).predict(["cice", "shaxo"])],
    ),
    "speech-stacked": (lambda: Recognizer(**runs.FRAMES).fit(frames(40, 0)), recognised),
    "speech-words": (
        lambda: Recognizer(lexicon=samples.WORDS, **runs.FRAMES).fit(frames(40, 0, words=True)),
        recognised,
    ),
    "aligner-networks": (
        with_small_networks,
        lambda model: runs.timings(model, samples.recordings(2, 1)),
    ),
    "aligner-words": (
        lambda: Aligner(lexicon=samples.WORDS, flat_start=True, language="de").fit(
            runs.as_words(samples.recordings(12), 0)
        ),
        word_times,
    ),
    "custom": (
        lambda: StructuredModel(runs.signs, epochs=3).fit(*runs.points(50, 0)),
        lambda model: [model.predict(runs.points(9, 1)[0]), model.weights_.tolist()],
    ),
}
# The release could not save the first, and tests/fixtures has files of the others.
ONLY_PICKLED = "custom", "g2p-high", "aligner-networks"


def others(models):
    from structlat.torch import CRF

    silence = np.zeros(32000)
    turns = [structlat.Turn(0.2, 1.8, "MA BOO", speaker="Ann")]
    vocabulary = decode.Vocabulary(["<pad>", "|", "a", "b"], lexicon=["ab", "baa"])
    return {
        "alignment": models["aligner-words"].align([structlat.Recording(silence, turns=turns)])[0],
        "document": structlat.Document(TEXTS[0], SPANS[0]),
        "spans": models["tag-text"].predict_spans(TEXTS)[0],
        "certificate": models["g2p-certified"].certificate_,
        "losses": [losses.ChunkF(2), losses.Edit(), losses.TauInsensitive(0.02)],
        "vocabulary": vocabulary,
        "hypothesis": decode.ctc_beam_search(LOG_PROBS, vocabulary=vocabulary)[0],
        "crf": CRF(3),
        "unfitted": [kind(seed=5) for kind in (Tagger, G2P, Recognizer, Aligner)],
    }


def main():
    def write(name, content):
        with open(FOLDER / f"{name}.gz", "xb") as file:
            file.write(gzip.compress(content, mtime=0))

    FOLDER.mkdir()  # refuses to record again
    models, predictions = {}, {}
    for name, (train, predict) in KINDS.items():
        models[name] = model = train()
        unused = pickle.dumps(model)
        if name not in ONLY_PICKLED:
            model.save(FOLDER / "draft")
            write(f"{name}.model", (FOLDER / "draft").read_bytes())
            (FOLDER / "draft").unlink()
        predictions[name] = predict(model)
        # After use, so that it holds whatever a model caches; but with no path of a checkout.
        write(f"{name}.pickle", unused if name == "tag-encoder" else pickle.dumps(model))
    write("others.pickle", pickle.dumps(others(models)))
    lines = (f"{json.dumps(name)}: {json.dumps(found)}" for name, found in predictions.items())
    (FOLDER / "predictions.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
