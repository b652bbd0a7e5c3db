"""Word vectors, from a text file or from a model's table of word pieces."""

import gzip
import os
import pickle
import shutil
import subprocess
import sys
from itertools import groupby

import numpy as np
import pytest
import torch
import transformers

import structlat
from structlat import InputError, StructlatError, StructlatWarning, Tagger
from structlat.io.tags.sentences import Sentences
from structlat.losses import Hamming
from structlat.tagging.inputs import LabelledSentences
from structlat.tagging.training.table_making import table_for
from tests.conftest import ROOT, cli_here
from tests.spans.test_features import NAMES, TOWNS, f1, tagged, tiny_encoder
from tests.spans.test_nesting import documents

TEST = tagged(NAMES[200:])


def lines(width=9):
    rng = np.random.default_rng(0)
    rows = {name: rng.normal(size=width) + 3 * (name in TOWNS) for name in ["to", "bay", *NAMES]}
    return [f"{word} {' '.join(f'{x:.4f}' for x in row)}\n" for word, row in rows.items()]


@pytest.fixture
def glove(folder):
    (folder / "client.txt").write_text("".join(lines()))
    return "client.txt"


@pytest.fixture(scope="module")
def model_folder(tmp_path_factory):
    return tiny_encoder(tmp_path_factory.mktemp("vectors"), 0)


def test_the_model_keeps_the_vectors_and_not_their_path(glove, folder):
    assert f1(vectors=glove) > 0.95
    os.remove(glove)
    model = structlat.load("model")
    for opened in (model, pickle.loads(pickle.dumps(model))):
        assert opened.evaluate(*TEST)["f1"] > 0.95
        assert opened.fit(*tagged(NAMES[:100])).evaluate(*TEST)["f1"] > 0.95
    assert b"client" not in (folder / "model").read_bytes() + pickle.dumps(model)
    assert any(name.startswith("vector of the word[") for name, _ in model.state_features_)
    assert Tagger().fit(*tagged(NAMES[:6]), init="model").evaluate(*TEST)["f1"] > 0.95


def test_tokenizers_1_is_refused_by_name(model_folder, monkeypatch):
    monkeypatch.setattr("tokenizers.__version__", "1.0.1")
    with pytest.raises(StructlatError, match=r'not 1\.0\.1: run pip install "tokenizers<1"'):
        table_for(model_folder, None)


@pytest.mark.parametrize(
    "write",
    [
        lambda rows: f"{len(rows)} 9\n{''.join(rows)}".replace("\n", " \n").encode(),
        lambda rows: "".join(rows).replace("\n", "\r\n").encode("utf-8-sig"),
        lambda rows: gzip.compress("".join(rows).encode()),
        lambda rows: "".join([*rows, "\n", rows[3]]).replace(" ", "\t").encode(),
    ],
    ids=["word2vec", "windows", "gzip", "tabs and a repeat"],
)
def test_files_as_people_have_them_give_the_same_table(write, glove, folder):
    (folder / "other").write_bytes(write(lines()))
    assert np.array_equal(*(table_for(name, None).embed(NAMES) for name in (glove, "other")))


def test_a_word_falls_back_on_its_other_cases(folder):
    (folder / "v").write_text(
        "Paris 1 0 2\nus 0 1 1\nUS 3 1 0\n. . . 2 2 1\n\u00a0 1 1 5\n", "utf-8"
    )
    table = table_for("v", None)
    paris, shouted, small, large, dots, unknown = table.embed(
        ["Paris", "PARIS", "us", "US", ". . .", "x"]
    )
    assert np.array_equal(paris, shouted) and not np.allclose(small, large)
    assert dots.any() and not unknown.any()


@pytest.mark.parametrize(
    "content, message",
    [
        (b"", "the file is empty"),
        (b"a 1 2\nb 1\n", "v:2: expected a word and 2 numbers|v:2: expected a word and its"),
        (b"a 1.0 2.0\nb 1.0 2.0 3.0\n", "v:2: expected a word and 2 numbers"),
        (b"a 1 2\nb nan 2\n", "v:2: this vector holds a value that is NaN"),
        (b"one\ntwo\n", "v:1: expected a word and its numbers"),
        (b"2 2\na \x00\x00\x80\x3f\x00\x00\x00\x00b \x00\x00\x00\x00\x00\x00\x80\x3f", "text"),
    ],
)
def test_a_bad_file_is_named_with_its_line(content, message, folder):
    (folder / "v").write_bytes(content)
    with pytest.raises(InputError, match=message):
        Tagger(vectors="v").fit(*TEST)


def test_vectors_of_another_language_are_noticed(folder):
    (folder / "v").write_text("le 1 2\nla 2 1\n")
    with pytest.warns(StructlatWarning, match="only 0 of 300 training tokens have a vector"):
        Tagger(vectors="v", epochs=1).fit(*tagged(NAMES[:100]))


def test_word_pieces_need_no_torch_and_no_source(model_folder, folder):
    shutil.copytree(model_folder, "here")
    code = (
        "import shutil, sys, structlat; sys.modules['torch'] = sys.modules['transformers'] = None;"
        f"structlat.Tagger(vectors='here').fit(*{tagged(NAMES[:200])}).save('model');"
        f"shutil.rmtree('here'); print(structlat.load('model').evaluate(*{TEST})['f1'])"
    )
    environment = os.environ | {"PYTHONPATH": str(ROOT), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, env=environment)
    assert float(done.stdout or 0) > 0.9, done.stderr
    odd = ["", " ", "[SEP]", "\ud800", "a" * 5000, "😀"]
    assert len(structlat.load("model").predict([odd, []])[0]) == len(odd)


def test_a_model_in_shards_of_bfloat16(model_folder, folder):
    shutil.copytree(model_folder, "here", ignore=shutil.ignore_patterns("model.*"))
    network = transformers.AutoModel.from_pretrained(model_folder).to(torch.bfloat16)
    network.save_pretrained("here", max_shard_size="100KB")
    assert (folder / "here" / "model.safetensors.index.json").exists()
    assert f1(vectors="here") > 0.9
    os.remove("here/tokenizer.json")
    os.utime("here/config.json", (4e9, 4e9))
    with pytest.raises(InputError, match="no tokenizer.json"):
        f1(vectors="here")


def test_prediction_scores_what_training_does(glove):
    def token(word):
        return word, {"size": len(word) / 6}, [1.0, len(word)]

    rng = np.random.default_rng(0)
    sentences = [list(map(token, map(str, rng.choice(NAMES, n)))) for n in (1, 40, 0, 2, 13)]
    tagger = Tagger(vectors=glove, gazetteers=[{"x": NAMES[:99]}], epochs=1)
    chain = tagger.fit(*tagged(NAMES[:50], token))._model.chain
    given = LabelledSentences.of(sentences, [["O"] * len(row) for row in sentences])
    order = np.array([4, 0, 1, 2, 3])
    slow = chain.structure_of(given, Hamming()).score(order, chain.weights).best().scores
    assert chain.score(Sentences.of(sentences)).best().scores[order] == pytest.approx(
        slow, abs=1e-3
    )


def test_a_tokens_vector_has_its_context_and_no_other_sentences(glove):
    [part, _] = Tagger(vectors=glove, epochs=1).fit(*TEST)._model.chain.encoder.parts
    cased = [word.lower() if n % 5 == 2 else word.title() for n, word in enumerate(NAMES)]
    sentences = [cased[:30], cased[30:31], cased[31:33]]
    found, expected = part.features.encode(Sentences.of(sentences)).vectors[np.arange(33)], []

    def unit(vector):
        return vector / max(np.linalg.norm(vector), 1e-6)

    for words in sentences:
        own = part.features.table.embed(words)
        padded, names = np.pad(own, ((12, 12), (0, 0))), []
        for is_name, run in groupby(range(len(words)), lambda n, words=words: words[n].istitle()):
            places = list(run)
            names += [is_name * unit(own[places].sum(0))] * len(places)
        for n, name in enumerate(names, 12):
            nearby = unit(padded[n - 12 : n + 13].sum(0) - padded[n])
            neighbours = 2.5 * padded[n - 1], 2.5 * padded[n + 1]
            expected.append(np.hstack([5 * padded[n], *neighbours, 2 * nearby, 3 * name]))
    assert found == pytest.approx(np.array(expected), abs=1e-4)


def test_the_table_shrinks_to_a_budget(model_folder, folder):
    assert f1(vectors=model_folder, max_size="22kB") > 0.9
    assert (folder / "model").stat().st_size <= 22_000
    with pytest.raises(StructlatError, match="with these vectors, max_size= must be at least"):
        f1(vectors=model_folder, max_size=5000)


def test_the_command(glove, folder):
    for name, (sentences, labels) in {"train": tagged(NAMES[:200]), "test": TEST}.items():
        rows = (
            "".join(map("{} {}\n".format, *pair)) for pair in zip(sentences, labels, strict=True)
        )
        (folder / name).write_text("\n".join(rows))
    assert (
        cli_here("train", "tag", "train", "-o", "m", "--vectors", glove, "--shards", "s").returncode
        == 0
    )
    assert structlat.load("m").evaluate(*TEST)["f1"] > 0.95


def test_nested_layers_pay_for_their_one_table_once(glove, folder):
    rows = lines(200)
    renamed = zip(["We", "saw", "Bank", "of", "Prize", "was", "won", "in"], rows, strict=False)
    rows += [word + row[row.index(" ") :] for word, row in renamed]
    (folder / glove).write_text("".join(rows))
    tagger = Tagger(vectors=glove, max_size="80kB", epochs=2).fit(documents(["deep"], 40))
    tagger.save("model")
    assert structlat.load("model").vectors.width == 200
    assert (folder / "model").stat().st_size <= 80_000
