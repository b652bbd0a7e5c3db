import json

from tests import samples
from tests.conftest import cli

TRAIN = samples.lexicon(300)


def test_command_line(tmp_path):
    data, saved = tmp_path / "lexicon.tsv", tmp_path / "model"
    data.write_text(samples.lexicon_text(TRAIN))
    assert (
        "does not exist" in cli("train", "g2p", data, "-o", tmp_path / "no" / "m", ok=False).stderr
    )
    assert cli("train", "g2p", data, "-o", saved, "--epochs", 2).stdout == ""
    predicted = cli("predict", saved, "-", stdin="Tama\n12\nxo\n")
    assert predicted.stdout == "Tama\tT A M A\n12\t\nxo\tK S O\n"
    assert "'1'" in predicted.stderr and "'2'" in predicted.stderr
    ranked = cli("predict", saved, "-", "--nbest", 2, stdin="ca\n").stdout.splitlines()
    assert (
        ranked[0].startswith("ca\tK A\t") and float(ranked[0].split("\t")[2]) and len(ranked) == 2
    )
    assert json.loads(cli("evaluate", saved, data, "--json").stdout)["wer"] < 0.02
    assert "task: g2p" in cli("info", saved).stdout
    aligned = cli("align", saved, "-", stdin="ta\tSH SH\nxe\tK S\n", ok=False)
    assert aligned.stdout == "xe\tx:K|S e:_\n" and "ta:" in aligned.stderr
