"""Tagging raw text, beside spaCy's own entity recogniser. Both are trained on wikigold."""

import json
import random
from pathlib import Path

import spacy
from spacy.training import Example

from corpora import homographs
from recipes import fast_taggers, spans
from recipes.benchmark.measure import STRUCTLAT, heading, interleaved, row, run
from structlat import Document, Tagger, metrics

_EPOCHS = 30


def peer_f1(nlp: spacy.Language, documents: list[Document]) -> float:
    docs = nlp.pipe(document.text for document in documents)
    found = [[(e.start_char, e.end_char, e.label_) for e in doc.ents] for doc in docs]
    return 100 * metrics.span_scores([document.spans for document in documents], found)["f1"]


def trained_peer(dev: list[Document]) -> spacy.Language:
    """Its default architecture, at its best epoch on dev."""
    spacy.util.fix_random_seed(0)
    nlp, best = spacy.blank("en"), (-1.0, b"")
    nlp.add_pipe("ner")
    examples = [
        Example.from_dict(nlp.make_doc(document.text), {"entities": document.spans})
        for document in spans.as_documents(spans.words_only("wikigold")["train"], 3)
    ]
    optimiser = nlp.initialize(lambda: examples)
    for _ in range(_EPOCHS):
        random.shuffle(examples)
        for batch in spacy.util.minibatch(examples, 8):
            nlp.update(batch, drop=0.2, sgd=optimiser)
        best = max(best, (peer_f1(nlp, dev), nlp.to_bytes()))
    return nlp.from_bytes(best[1])


def show_memory(tagger: Tagger, texts: list[str], folder: Path) -> None:
    tagger.save(folder / "model")
    for name, flags, content in [
        ("one text", ["--text"], "\n".join([*texts, ""])),
        ("JSON lines", [], "".join(json.dumps({"text": text}) + "\n" for text in texts)),
    ]:
        for copies in (10, 100):
            size = (folder / "input").write_text(content * copies, "utf-8")
            done = run([*STRUCTLAT, "predict", folder / "model", folder / "input", *flags])
            print(f"{name}, {size / 1e6:.1f} MB: {done.seconds:.1f} s, {done.mebibytes:.0f} MiB")


def compare_vectors(
    documents: dict[str, list[Document]], nlp: spacy.Language, folder: Path
) -> None:
    """The text is new to the tagger each time, since it remembers the pieces of recent words."""
    tagger = Tagger(vectors=fast_taggers.VECTORS).fit(documents["train"], dev=documents["dev"])
    tagger.save(folder / "vectors.model")
    sentences = [example.sentence for example in homographs.examples("train")]
    random.Random(0).shuffle(sentences)
    texts = [" ".join(sentences[first : first + 10]) for first in range(0, 12_000, 10)]
    parts = [texts[first::3] for first in range(3)]
    words, for_us, for_peer = sum(len(text.split()) for text in texts) / 3, iter(parts), iter(parts)
    ours, theirs = interleaved(
        lambda: tagger.predict_spans(next(for_us)),
        lambda: [doc.ents for doc in nlp.pipe(next(for_peer), batch_size=32)],
    )
    row("with word vectors, words a second", words / ours, words / theirs, "higher")
    print(
        f"\nWith word vectors, the model has {(folder / 'vectors.model').stat().st_size:,} bytes."
    )


def main(folder: Path) -> None:
    documents = spans.documents_of("wikigold")
    tagger = Tagger().fit(documents["train"], dev=documents["dev"])
    nlp = trained_peer(documents["dev"])
    texts = [document.text for split in documents.values() for document in split]
    words = sum(len(text.split()) for text in texts)
    ours, theirs = interleaved(
        lambda: tagger.predict_spans(texts),
        lambda: [doc.ents for doc in nlp.pipe(texts, batch_size=32)],
    )
    heading("Entities in raw text", "spaCy")
    row("words a second", words / ours, words / theirs, "higher")
    test = documents["test"]
    row("test F1", 100 * tagger.evaluate(test)["f1"], peer_f1(nlp, test), None)
    compare_vectors(documents, nlp, folder)
    show_memory(tagger, texts, folder)
