import json

from structlat import Tagger
from tests import samples
from tests.conftest import cli

X, Y = samples.tagged(120)


def test_command_line_on_columns(tmp_path):
    data, saved, template = tmp_path / "data", tmp_path / "model", tmp_path / "template"
    data.write_text("-DOCSTART- -X- O\n\n" + samples.columns_text(X, Y), "utf-8")
    template.write_text("# words\nU00:%x[0,0]\nU01:%x[-1,1]/%x[0,1]\n\nB\n")
    cli("train", "tag", data, "-o", saved, "--template", template, "--epochs", 3)
    rows = "-DOCSTART- -X- O\n\nthe DT\ndog NN\n"
    assert (
        cli("predict", saved, "-", stdin=rows).stdout
        == "-DOCSTART- -X- O\n\nthe DT B-NP\ndog NN I-NP\n\n"
    )
    assert cli("predict", saved, "-", stdin="dog\tNN\tO\n").stdout == "dog\tNN\tO\tB-NP\n\n"
    assert cli("predict", saved, "-", "--nbest", 2, stdin="dog NN\n").stdout.count("# score") == 2
    assert "takes 2 columns" in cli("predict", saved, "-", stdin="dog\n", ok=False).stderr
    assert json.loads(cli("evaluate", saved, data, "--json").stdout)["f1"] == 1


def test_thresholds_are_measured_on_data_from_a_pipe(tmp_path):
    data, saved = tmp_path / "data", tmp_path / "model"
    data.write_text(text := samples.columns_text(*samples.tagged(20, seed=1)), "utf-8")
    Tagger(epochs=1).fit(X, Y).save(saved)
    piped = cli("evaluate", saved, "-", "--thresholds", stdin=text).stdout
    assert "threshold" in piped and piped == cli("evaluate", saved, data, "--thresholds").stdout


def test_command_line_on_conllu(tmp_path):
    def text(first, second):
        rows = [("1-2", "del", "_"), ("1", "de", first), ("2", "el", second), ("2.1", "x", "_")]
        return (
            "# text = del\n"
            + "".join(f"{i}\t{w}\t_\t{tag}" + "\t_" * 6 + "\n" for i, w, tag in rows)
            + "\n"
        )

    (tmp_path / "data").write_text(text("ADP", "DET"))
    cli("train", "tag", tmp_path / "data", "-o", tmp_path / "model")
    assert cli("predict", tmp_path / "model", "-", stdin=text("_", "_")).stdout == text(
        "ADP", "DET"
    )
