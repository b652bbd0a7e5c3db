import json
import random

import pytest

from structlat import Document, Tagger

PEOPLE = ["Ada Lovelace", "Alan", "Zoë O'Brien", "Grace B. Hopper", "李明"]
PLACES = ["London", "St. Louis", "New York", "北京"]
FRAMES = ["{PER} went to {LOC}.", "In {LOC}, we met {PER}!", "It rained 🌧️ all day.", "Ask {PER}."]


def documents(size, seed=0):
    rng, found = random.Random(seed), []
    for _ in range(size):
        text, spans = "", []
        for frame in rng.choices(FRAMES, k=2):
            for part in frame.replace("}", "{").split("{"):
                name = rng.choice({"PER": PEOPLE, "LOC": PLACES}.get(part, [part]))
                spans += [(len(text), len(text) + len(name), part)] * (name != part)
                text += name
            text += rng.choice([" ", "\r\n"])
        found.append(Document(text, spans))
    return found


def triples(spans):
    return [(span.start, span.end, span.label) for span in spans]


def jsonl(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def prodigy(document):
    spans = [dict(zip(("start", "end", "label"), span, strict=True)) for span in document.spans]
    return {"text": document.text, "spans": spans}


@pytest.fixture(scope="package")
def tagger():
    return Tagger(epochs=3).fit(documents(60))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path
