"""No command replaces an input, or a file that a user wrote or corrected."""

import csv
import os
import shutil
import subprocess
import sys

import click
import pytest
import soundfile
from click.testing import CliRunner

import structlat
from structlat.cli.main import cli as root
from tests import samples
from tests.conftest import FIXTURES, ROOT, cli

ALIGNER = FIXTURES / "format5-word-aligner.model"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def record(folder, name, text="MA SI"):
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / f"{name}.wav", "wb") as file:
        soundfile.write(file, samples.spoken(["MA", "SI"])[0], 16000, format="WAV")
    (folder / f"{name}.txt").write_text(text)


def run(*arguments):
    """Run a command in this process, and return its error's message, or None."""
    result = CliRunner().invoke(root, list(map(str, arguments)))
    if result.exception is None:
        return None
    assert isinstance(result.exception, structlat.StructlatError), result.output
    return str(result.exception)


def column(path, name):
    with open(path, encoding="utf-8", newline="") as file:
        return [row[name] for row in csv.DictReader(file)]


def leaves(group=root, words=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from leaves(command, (*words, name))
        else:
            yield (*words, name), command


# Every option that takes free text is in one of these lists, so a new one has to be placed.
OUTPUTS = {"--output", "--curve", "--curve-plot", "--html", "--encoder-cache", "--plot"}
INPUTS = {"--dev", "--init", "--lexicon", "--g2p", "--transcripts", "--costs", "--template"}
INPUTS |= {"--gazetteer", "--encoder", "--fold", "--ref", "--against", "--utt2spk"}
INPUTS |= {"--replacements", "--vectors", "--teacher", "--unlabelled"}
NEITHER = {"--encoding", "--scheduler", "--tier", "--language", "--unknown-label", "--sweep"}
NEITHER |= {"--shards"}  # its files have no names
NEITHER |= {"--ref-key", "--hyp-key", "--text-key", "--export", "--device", "--max-size"}
COMMANDS = dict(leaves())


def flags_of(command):
    return {flag for parameter in command.params for flag in parameter.opts}


def arguments_of(command):
    return [p.name for p in command.params if isinstance(p, click.Argument)]


def test_every_option_is_known_as_an_input_an_output_or_neither():
    for command in COMMANDS.values():
        for option in command.params:
            if isinstance(option, click.Option) and option.type.name in ("text", "file", "dir"):
                assert option.opts[-1] in OUTPUTS | INPUTS | NEITHER


@pytest.mark.parametrize(
    "words", [w for w, c in COMMANDS.items() if flags_of(c) & OUTPUTS and w != ("align",)], ids=str
)
@pytest.mark.parametrize("route", ["name", "symlink", "hard link", "in a folder"])
def test_each_output_pointed_at_each_input(words, route, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = COMMANDS[words]
    arguments, options = arguments_of(command), sorted(flags_of(command) & INPUTS)
    for place in [*arguments, *options]:
        name = target = f"{place.lstrip('-')}.png"
        if route == "in a folder":
            os.mkdir(name)
            target = f"{name}/part.png"
        (tmp_path / target).write_text("precious\n")
        if "link" in route:
            (os.symlink if route == "symlink" else os.link)(name, target := f"link-{name}")
        line = [*words, *(name if place == argument else "other" for argument in arguments)]
        line += [place, name] if place in options else []
        line += ["-o", "model"] if "--output" in flags_of(command) else []
        before = contents(tmp_path)
        for output in flags_of(command) & OUTPUTS:
            for force in ([], ["--overwrite"]):
                assert "an input" in run(*line, output, target, *force)
        assert contents(tmp_path) == before


@pytest.mark.parametrize("result", ["u.TextGrid", "u.png", "quality.csv", "unknown_words.txt"])
def test_each_result_of_align_pointed_at_each_input(result, tmp_path):
    record(tmp_path / "in", "u")
    shutil.copy(ALIGNER, tmp_path / "model")
    shutil.copy(FIXTURES / "format1-g2p.model", tmp_path / "g2p")
    (tmp_path / "lexicon").write_text(samples.lexicon_text(samples.WORDS))
    (tmp_path / "listing").write_text("MA SI (u)\n")
    line = ["align", tmp_path / "model", tmp_path / "in", "-o", tmp_path / "out", "--plot"]
    line += ["--lexicon", tmp_path / "lexicon", "--g2p", tmp_path / "g2p", "--overwrite"]
    line += ["--transcripts", tmp_path / "listing"]
    inputs = contents(tmp_path)
    (tmp_path / "out").mkdir()
    for path in inputs:
        (tmp_path / "out" / result).symlink_to(path)
        assert "an input" in run(*line)
        (tmp_path / "out" / result).unlink()
        assert "is a file" in run(*line, "-o", path)
    assert contents(tmp_path) == inputs


def test_the_alignments_of_g2p_do_not_replace_its_lexicon(tmp_path):
    lexicon = tmp_path / "alignments.tsv"
    lexicon.write_text(text := samples.lexicon_text(samples.lexicon(5)))
    line = "align", FIXTURES / "format1-g2p.model", lexicon, "-o", tmp_path, "--overwrite"
    assert "an input" in run(*line) and lexicon.read_text() == text


def redirected(path, mode, *arguments, stdin=None):
    with open(path, mode) as file:
        command = [sys.executable, "-m", "structlat", *map(str, arguments)]
        return subprocess.run(
            command, stdin=stdin, stdout=file, stderr=subprocess.PIPE, text=True, cwd=ROOT
        )


@pytest.mark.parametrize("words", COMMANDS, ids=str)
def test_standard_output_appended_to_an_input(words, tmp_path):
    (path := tmp_path / "input").write_text("cat\n")
    line = [*words, *[path] * len(arguments_of(COMMANDS[words]))]
    line += ["-o", tmp_path / "new"] if "--output" in flags_of(COMMANDS[words]) else []
    assert "standard output goes to this input" in redirected(path, "a", *line).stderr
    assert path.read_text() == "cat\n"


def test_standard_output_appended_to_standard_input(tmp_path):
    (path := tmp_path / "words").write_text("cat\n")
    with open(path) as stdin:
        done = redirected(path, "a", "predict", FIXTURES / "format1-g2p.model", "-", stdin=stdin)
    assert done.returncode == 1 and path.read_text() == "cat\n"


def test_standard_output_may_go_to_a_log_in_the_corpus_and_not_to_a_transcript(tmp_path):
    record(tmp_path, "u")
    (tmp_path / "nohup.out").write_text("earlier\n")
    line = "predict", FIXTURES / "format1-speech.model", tmp_path
    assert redirected(tmp_path / "u.txt", "a", *line).returncode == 1
    assert redirected(tmp_path / "nohup.out", "a", *line).returncode == 0
    assert (tmp_path / "u.txt").read_text() == "MA SI"


@pytest.mark.parametrize("flag", ["-o", "--curve", "--curve-plot"])
def test_an_output_replaces_only_its_own_kind_unless_told_to(flag, write, tmp_path):
    data, notes = write("data", samples.columns_text(*samples.tagged(9))), write("n.png", "mine")
    line = "train", "tag", data, "--epochs", 1, "-o", tmp_path / "model", flag, notes
    assert "--overwrite" in run(*line) and notes.read_text() == "mine"
    assert run(*line, "--overwrite") is None and notes.read_bytes() != b"mine"
    assert run(*line) is None


def test_a_page_replaces_only_a_page(write):
    reference, notes = write("ref", "a b\n"), write("notes.html", "<title>mine</title>")
    line = "score", reference, reference, "--html", notes
    assert "--overwrite" in run(*line) and "mine" in notes.read_text()
    assert [run(*line, "--overwrite"), run(*line)] == [None, None]


def test_two_outputs_do_not_share_a_file(write, tmp_path):
    data, model = write("data", samples.columns_text(*samples.tagged(9))), tmp_path / "model"
    assert "two outputs" in run("train", "tag", data, "-o", model, "--curve", model)


def test_a_file_where_the_checkpoint_would_go_is_kept(write, tmp_path):
    text = samples.columns_text(*samples.tagged(9))
    data, mine = write("data", text), write("model.checkpoint", text)
    assert "an input" in run("train", "tag", mine, "-o", tmp_path / "model")
    assert "not a checkpoint" in run("train", "tag", data, "-o", tmp_path / "model")
    with pytest.raises(structlat.InputError, match="not a checkpoint"):
        structlat.Tagger(checkpoint=mine).fit(*samples.tagged(9))
    assert mine.read_text() == text


@pytest.mark.parametrize("name", ["u.TextGrid", "unknown_words.txt", "quality.csv", "words.ctm"])
def test_aligning_again_keeps_a_correction(name, tmp_path):
    record(tmp_path / "in", "u", "MA BOO")
    line = "align", ALIGNER, tmp_path / "in", "-o", tmp_path / "out"
    assert run(*line) is None
    first = contents(tmp_path)
    assert run(*line) is None and contents(tmp_path) == first
    with open(tmp_path / "out" / name, "a") as file:
        file.write("corrected\n")
    corrected = contents(tmp_path)
    said = run(*line)
    assert name in said and "changed" in said and "--overwrite" in said
    assert contents(tmp_path) == corrected
    assert run(*line, "--overwrite") is None and contents(tmp_path) == first


def test_a_correction_made_while_align_runs_is_kept(tmp_path, monkeypatch):
    record(tmp_path / "in", "u")
    line, grid = ("align", ALIGNER, tmp_path / "in", "-o", tmp_path), tmp_path / "u.TextGrid"
    align = structlat.Aligner.align

    def slowly(*arguments, **options):
        grid.write_text("corrected")
        return align(*arguments, **options)

    monkeypatch.setattr(structlat.Aligner, "align", slowly)
    assert "u.TextGrid" in run(*line) and grid.read_text() == "corrected"


def test_aligning_into_a_folder_of_the_users_own_files(write, tmp_path):
    record(tmp_path / "in", "u")
    write("out/u.TextGrid", "mine"), write("out/segments.csv", "mine")
    before = contents(tmp_path)
    said = run("align", ALIGNER, tmp_path / "in", "-o", tmp_path / "out")
    assert "u.TextGrid" in said and "segments.csv" in said and contents(tmp_path) == before


def test_another_recording_of_the_same_name_does_not_take_its_place(tmp_path):
    record(tmp_path / "ann", "s1"), record(tmp_path / "bo", "s1")
    assert run("align", ALIGNER, tmp_path / "ann", "-o", tmp_path / "out") is None
    before = contents(tmp_path)
    assert "another input" in run("align", ALIGNER, tmp_path / "bo", "-o", tmp_path / "out")
    assert contents(tmp_path) == before


def test_a_project_that_has_moved_is_aligned_again(tmp_path):
    record(tmp_path / "old/in", "u")
    assert run("align", ALIGNER, tmp_path / "old/in", "-o", tmp_path / "old/out") is None
    (tmp_path / "old").rename(tmp_path / "new")
    assert run("align", ALIGNER, tmp_path / "new/in", "-o", tmp_path / "new/out") is None


def test_the_tables_cover_the_textgrids_of_earlier_runs(tmp_path):
    out = tmp_path / "out"
    record(tmp_path / "ann", "=a 1", "MA, BOO!"), record(tmp_path / "bo", "b", "ZOO SI")
    for data in ("ann", "bo", "bo"):
        assert run("align", ALIGNER, tmp_path / data, "-o", out) is None
    assert sorted(column(out / "quality.csv", "id")) == ["'=a 1", "b"]
    assert column(out / "segments.csv", "word") == ["MA", "MA", "BOO", "ZOO", "SI", "SI"]
    words = [line.split()[4] for line in (out / "words.ctm").read_text().splitlines()]
    assert words == ["MA", "BOO", "ZOO", "SI"]
    assert list(structlat.read_lexicon(out / "unknown_words.txt")) == ["BOO", "ZOO"]

    (out / "=a 1.TextGrid").unlink()
    assert run("align", ALIGNER, tmp_path / "bo", "-o", out) is None
    assert column(out / "quality.csv", "id") == ["b"]
    assert list(structlat.read_lexicon(out / "unknown_words.txt")) == ["ZOO"]


def test_a_file_name_in_latin_1(tmp_path):
    record(tmp_path / "in", os.fsdecode(b"caf\xe9"))
    for _ in range(2):
        cli("align", ALIGNER, tmp_path / "in", "-o", tmp_path / "out")
    assert len(list(tmp_path.glob("out/caf*.TextGrid"))) == 1
    [key] = column(tmp_path / "out/quality.csv", "id")
    assert key.startswith("caf") and (tmp_path / "out/words.ctm").read_text().startswith("caf")


@pytest.mark.parametrize("name", ["\t=1+1", "\r=1+1", "\x1b[2Jx"])
def test_an_id_stays_text_in_the_tables(name, tmp_path):
    record(tmp_path / "in", name)
    assert run("align", ALIGNER, tmp_path / "in", "-o", tmp_path / "out") is None
    for table in ("quality.csv", "segments.csv"):
        [key] = set(column(tmp_path / "out" / table, "id"))
        assert key.isprintable() and key[0] not in "=+-@" and key.endswith(name[1:])
