"""Entities as people have them: raw text, encoders, gazetteers and CRFsuite's features."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

import structlat
from corpora import nltk_corpora, wikigold, wnut17
from corpora.nltk_corpora import Split
from structlat import Document, Tagger, metrics

CORPORA: dict[str, Callable[[], dict[str, Split]]] = {
    "wikigold": wikigold.splits,
    "wnut17": wnut17.splits,
    "spanish": lambda: nltk_corpora.conll2002("esp"),
}
ENCODERS = {
    "wikigold": "google-bert/bert-base-cased",
    "wnut17": "FacebookAI/roberta-base",
    "spanish": "google-bert/bert-base-multilingual-cased",
}
SEEDS = 3


def words_only(corpus: str) -> dict[str, Split]:
    return {
        split: ([[t if isinstance(t, str) else t[0] for t in s] for s in sentences], labels)
        for split, (sentences, labels) in CORPORA[corpus]().items()
    }


def as_documents(split: Split, size: int) -> list[Document]:
    """So many sentences at a time, with only a space between any two tokens."""
    documents = []
    for first in range(0, len(split[0]), size):
        text, spans = "", list[tuple[int, int, str]]()
        for words, tags in zip(*(rows[first : first + size] for rows in split), strict=True):
            for word, tag, before in zip(words, tags, ["O", *tags], strict=False):
                if tag != "O":
                    start = spans.pop()[0] if tag == f"I{before[1:]}" else len(text)
                    spans.append((start, len(text) + len(word), tag[2:]))
                text += word + " "
        documents.append(Document(text, spans))
    return documents


def documents_of(corpus: str) -> dict[str, list[Document]]:
    """WNUT-17's rows are whole posts."""
    size = 1 if corpus == "wnut17" else 10
    return {name: as_documents(split, size) for name, split in words_only(corpus).items()}


def near_nine_tenths(tagger: Tagger, documents: list[Document]) -> str:
    found = tagger.predict_spans(document.text for document in documents)
    are_right = [
        (span.start, span.end, span.label) in document.spans
        for document, spans in zip(documents, found, strict=True)
        for span in spans
        if 0.85 <= (span.confidence or 0) <= 0.95
    ]
    return f"{100 * sum(are_right) / max(len(are_right), 1):.1f}% of {len(are_right)}"


def raw_text(corpus: str) -> None:
    columns, documents = words_only(corpus), documents_of(corpus)
    scores = []
    for seed in range(SEEDS if corpus != "spanish" else 1):
        from_tokens = Tagger(loss="f1", seed=seed).fit(*columns["train"], dev=columns["dev"])
        tagger = Tagger(seed=seed).fit(documents["train"], dev=documents["dev"])
        scores.append(
            [from_tokens.evaluate(*columns["test"])["f1"], tagger.evaluate(documents["test"])["f1"]]
        )
    in_columns, as_text = 100 * np.mean(scores, 0)
    print(f"{corpus}: F1 {in_columns:.2f} in columns, {as_text:.2f} as raw text")
    without_dev = Tagger().fit(documents["train"])
    for name, model in [("with dev", tagger), ("without", without_dev)]:
        share = near_nine_tenths(model, documents["test"])
        print(f"  right at a confidence near 0.9, {name}: {share}")


def encoder(corpus: str, name: str | None, cache: Path, int8: bool) -> None:
    splits, name = words_only(corpus), name or ENCODERS[corpus]
    cache.parent.mkdir(parents=True, exist_ok=True)
    taggers = (Tagger(encoder=name, encoder_cache=cache, int8=int8, seed=n) for n in range(SEEDS))
    fitted = [tagger.fit(*splits["train"], dev=splits["dev"]) for tagger in taggers]
    dev, test = (
        100 * np.mean([t.evaluate(*splits[s])["f1"] for t in fitted]) for s in ("dev", "test")
    )
    print(f"{corpus}, {name}: dev F1 {dev:.2f}, test F1 {test:.2f}")


def gazetteer(corpus: str) -> None:
    """The names are those of the other corpora's training sets, and of CoNLL-2002 Dutch."""
    others = [documents_of(name)["train"] for name in CORPORA if name != corpus]
    dutch, labels = nltk_corpora.conll2002("ned")["train"]
    others.append(as_documents(([[word for word, _ in s] for s in dutch], labels), 1))
    names: dict[str, set[str]] = {}
    for document in (document for documents in others for document in documents):
        for start, end, label in document.spans:  # type: ignore[misc]
            names.setdefault(label, set()).add(document.text[start:end])
    splits = words_only(corpus)
    for gazetteers in (None, [names]):
        taggers = (Tagger(loss="f1", gazetteers=gazetteers, seed=seed) for seed in range(SEEDS))
        fitted = (tagger.fit(*splits["train"], dev=splits["dev"]) for tagger in taggers)
        f1 = 100 * np.mean([tagger.evaluate(*splits["test"])["f1"] for tagger in fitted])
        count = sum(map(len, names.values())) if gazetteers else 0
        print(f"{corpus}, with {count:,} names: F1 {f1:.2f}")


def tutorial_features(sentence: list[tuple[str, str]]) -> list[dict[str, object]]:
    """The same features as in sklearn-crfsuite's tutorial."""
    rows: list[dict[str, object]] = [
        {"bias": 1.0, "suffix3": word[-3:], "suffix2": word[-2:], "digits": word.isdigit()}
        for word, _ in sentence
    ]
    for place, (word, tag) in enumerate(sentence):
        seen = {"word": word.lower(), "title": word.istitle(), "upper": word.isupper()}
        for offset in (-1, 0, 1):
            if 0 <= place - offset < len(rows):
                rows[place - offset][str(offset)] = seen | {"tag": tag, "tag2": tag[:2]}
    rows[0]["first"] = rows[-1]["last"] = True
    return rows


def own_features(size: int) -> None:
    import pycrfsuite

    splits = {
        split: (list(map(tutorial_features, sentences)), labels)
        for split, (sentences, labels) in CORPORA["spanish"]().items()
    }
    train = splits["train"][0][:size], splits["train"][1][:size]
    settings = {"c1": 0.1, "c2": 0.1, "max_iterations": 100, "feature.possible_transitions": True}
    trainer, peer = pycrfsuite.Trainer(params=settings, verbose=False), pycrfsuite.Tagger()
    for example in zip(*train, strict=True):
        trainer.append(*example)
    taggers = [structlat.Tagger(seed=seed).fit(*train) for seed in range(SEEDS)]
    with tempfile.TemporaryDirectory() as folder:
        trainer.train(f"{folder}/model")
        peer.open(f"{folder}/model")
        for split in ("dev", "test"):
            sentences, labels = splits[split]
            found = [list(map(peer.tag, sentences)), *(t.predict(sentences) for t in taggers)]
            theirs, *ours = (f"{100 * metrics.tagging_scores(labels, x)['f1']:.2f}" for x in found)
            print(f"{split} F1: CRFsuite {theirs}; structlat, by seed, {', '.join(ours)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["raw-text", "encoder", "gazetteer", "own-features"])
    parser.add_argument("--corpus", choices=list(CORPORA), nargs="+", default=list(CORPORA))
    parser.add_argument("--encoder", help="a name or a folder, in place of each corpus's own")
    parser.add_argument("--floats", action="store_true", help="run the encoder without rounding")
    parser.add_argument("--cache", type=Path, default=Path("out", "vectors.sqlite"))
    parser.add_argument("--sentences", type=int, default=600, help="for own-features")
    options = parser.parse_args()
    if options.job == "own-features":
        own_features(options.sentences)
        return
    for corpus in options.corpus:
        if options.job == "encoder":
            encoder(corpus, options.encoder, options.cache, not options.floats)
        else:
            (raw_text if options.job == "raw-text" else gazetteer)(corpus)


if __name__ == "__main__":
    main()
