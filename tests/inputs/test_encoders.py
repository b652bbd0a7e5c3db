"""Pretrained encoders of several designs, from folders and from the model hub."""

import shutil

import pytest
import safetensors.torch
import transformers

import structlat
from structlat import InputError, Tagger

WORDS = ["to", "oslo", "ada", "left"]
PIECES = {piece: n for n, piece in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *WORDS])}
SIZES = {"hidden_size": 8, "num_attention_heads": 2, "num_hidden_layers": 4, "vocab_size": 9}
SENTENCES, TAGS = [["to", "oslo"], ["ada", "left"]], [["O", "B-LOC"], ["B-PER", "O"]]


def saved(model, folder):
    model.save_pretrained(folder)
    transformers.BertTokenizer(vocab=PIECES).save_pretrained(folder)
    return folder


def bert(folder, kind=transformers.BertModel):
    return saved(kind(transformers.BertConfig(intermediate_size=8, **SIZES)), folder)


@pytest.mark.parametrize("renamed", ["", "encoder.layer.1.output"], ids=["all", "a few"])
def test_an_encoder_whose_weights_have_other_names_is_refused(renamed, tmp_path):
    file = bert(tmp_path) / "model.safetensors"
    weights = safetensors.torch.load(file.read_bytes())
    weights = {"mine." * name.startswith(renamed) + name: x for name, x in weights.items()}
    safetensors.torch.save_file(weights, file, {"format": "pt"})
    with pytest.raises(InputError, match=f"checkpoint lacks .* such as {renamed}"):
        Tagger(encoder=tmp_path).fit(SENTENCES, TAGS)


ENCODERS = {
    "xlnet": lambda: transformers.XLNetModel(
        transformers.XLNetConfig(vocab_size=9, d_model=8, n_head=2, d_inner=8, n_layer=4)
    ),
    "longformer": lambda: transformers.LongformerModel(
        transformers.LongformerConfig(attention_window=[8] * 4, intermediate_size=8, **SIZES)
    ),
    "no pooler": lambda: transformers.BertForMaskedLM(
        transformers.BertConfig(intermediate_size=8, **SIZES)
    ),
    "no decoder": lambda: transformers.T5EncoderModel(
        transformers.T5Config(vocab_size=9, d_model=8, d_kv=4, d_ff=8, num_layers=4, num_heads=2)
    ),
}


@pytest.mark.parametrize("name", ENCODERS)
def test_encoders_of_other_designs_work(name, tmp_path):
    tagger = Tagger(encoder=saved(ENCODERS[name](), tmp_path), epochs=3).fit(SENTENCES, TAGS)
    *found, long = tagger.predict([*SENTENCES, WORDS * 100])
    assert found == TAGS and len(long) == 400


def test_a_model_keeps_to_the_hubs_revision_that_it_was_made_on(tmp_path, monkeypatch):
    from huggingface_hub import constants

    from structlat.tagging.features.network import network_named

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    repository = tmp_path / "models--someone--tiny"
    first, second, third = (repository / "snapshots" / (digit * 40) for digit in "123")
    (repository / "refs").mkdir(parents=True)

    def publish(snapshot):
        (repository / "refs" / "main").write_text(snapshot.name)
        network_named.cache_clear()

    publish(bert(first))
    Tagger(encoder="someone/tiny", epochs=3).fit(SENTENCES, TAGS).save(tmp_path / "model")
    publish(bert(second))
    assert structlat.load(tmp_path / "model").predict(SENTENCES) == TAGS
    publish(shutil.move(first, third))  # the same weights, where the revision is not to be had
    assert structlat.load(tmp_path / "model").predict(SENTENCES) == TAGS
