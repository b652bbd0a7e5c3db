import json

from tests import samples
from tests.conftest import cli


def test_command_line(tmp_path):
    data, model = tmp_path / "data", tmp_path / "model"
    data.write_text(samples.columns_text(*samples.tagged(200)), "utf-8")
    bound = json.loads(cli("certify", "tag", data, "-o", model, "--json", "--draws", 500).stdout)[
        "bound"
    ]
    assert bound < 0.2 and f"certified_bound: {bound}" in cli("info", model).stdout
    assert (
        1 - json.loads(cli("evaluate", model, data, "--noisy", 3, "--json").stdout)["accuracy"]
        < bound
    )
    data.write_text(samples.lexicon_text(samples.lexicon(100)))
    assert "confidence" in cli("certify", "g2p", data, "-o", model, "--draws", 50).stdout
    assert (
        "did not shape"
        in cli("certify", "g2p", data, "-o", tmp_path / "new", "--init", model, ok=False).stderr
    )
