"""Mutated files give a result or our own error. Run as a script, it does the same for models."""

import contextlib
import copy
import gzip
import io
import os
import random
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

import structlat
from structlat import StructlatError
from structlat.io.models import model_file
from structlat.io.scoring import scored_files
from structlat.io.sound import audio
from structlat.io.tags import costs
from structlat.io.transcription import transcripts
from structlat.metrics.folding import read_phone_map
from structlat.tagging.training.feature_choice import choose_plain_encoder
from tests import samples
from tests.conftest import FIXTURES, ROOT
from tests.io import test_model_file

TEXTGRID = (
    'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n1\n<exists>\n1\n'
    '"IntervalTier"\n"phones"\n0\n1\n2\n0\n0.5\n"a"\n0.5\n1\n"b"\n'
)
CONLLU = "# text = a\n1-2\tab" + "\t_" * 8 + "\n1\ta\t_\tX" + "\t_" * 6 + "\n"
PIECES = [
    b"\t",
    b"\n",
    b"\r",
    b" ",
    b"#",
    b'"',
    b",",
    b";",
    b"(",
    b")",
    b"\0",
    b"\xff\xfe",
    b"-1",
    b"9e999",
    b"\xc2\xa0",
    b"\x0c",
]


def written(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def scored(path):
    return list(scored_files.match_utterances([path], [path], scored_files.UtteranceOptions()).rows)


def transcript(path):
    return transcripts.read_transcript(path, transcripts.TranscriptOptions(False), lambda: None)


def sound(form):
    return written(lambda f: soundfile.write(f, np.sin(np.arange(400)), 8000, format=form))


READERS = {
    "a.dict": (b";;; c\ncat K AE T # an animal\ncat(2) K A T\n", structlat.read_lexicon),
    "a.tsv": (b"a\t0.5\tA\nb c\t1\tB C\n", lambda p: structlat.read_lexicon(p, probabilities=True)),
    "a.csv": (b'word,phones\n"a","A B"\nb,B\n', structlat.read_lexicon),
    "a.gz": (gzip.compress(b"a\tA\n", mtime=0), structlat.read_lexicon),
    "a.conll": (b"-DOCSTART- O\n\na B-X\n# O\n\nb I-X\n", structlat.read_columns),
    "b.csv": (b'a,O\n",",O\n,\nb,O\n', structlat.read_columns),
    "a.conllu": (CONLLU.encode(), structlat.read_columns),
    "a.template": (
        b"U0:%x[-1,0]/%x[0,0]\nB\n",
        lambda p: choose_plain_encoder("a", p, False),
    ),
    "a.costs": (b"a b 2\n", costs.read_costs),
    "a.map": (b"a b\nq\n", read_phone_map),
    "a.phn": (b"0 10 a\n10 20 b\n", transcript),
    "a.lab": (b"0.0 0.1 a\n0.1 0.2 b\n", transcript),
    "a.txt": (b"0 4000 <s> a b </s> (a)\n", transcript),
    "a.TextGrid": (TEXTGRID.encode(), transcript),
    "a.trn": (b"a b (u1)\n(u2)\n", scored),
    "text": (b"u1 a b\nu2\n", scored),
    "a.stm": (b"r 1 ann 0.0 1.5 a b\nr 1 bo 1.5 2.0 c\n", scored),
    "manifest.json": (b'{"audio_filepath": "a.wav", "text": "a b", "pred_text": "a"}\n', scored),
    "a.wav": (sound("WAV"), lambda p: audio.load_audio("a", p, 0)),
    "a.flac": (sound("FLAC"), lambda p: audio.load_audio("a", p, 0)),
    "a.npy": (written(lambda f: np.save(f, np.ones((3, 2)))), lambda p: audio.load_frames("a", p)),
    "a.model": ((FIXTURES / "format1-tag.model").read_bytes(), structlat.load),
}
CHANGES = st.tuples(
    st.integers(0, 200),
    st.integers(0, 3) | st.just(10**6),
    st.sampled_from(PIECES) | st.binary(max_size=3),
)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", READERS)
@settings(max_examples=150)
@given(changes=st.lists(CHANGES, max_size=4))
def test_readers(name, changes, tmp_path_factory):
    (content, read), path = READERS[name], tmp_path_factory.getbasetemp() / name
    for place, removed, inserted in changes:
        place %= len(content) + 1
        content = content[:place] + inserted + content[place + removed :]
    path.write_bytes(content)
    try:
        read(path)
    except StructlatError as error:
        assert changes and (name in str(error) or str(error).startswith("a: "))


def mutated(contents, rng):
    """One changed value, under a good checksum."""
    header, arrays = copy.deepcopy(contents)
    if rng.random() < 0.5:
        name = rng.choice(sorted(arrays))
        if rng.random() < 0.3 or not arrays[name].size:
            arrays[name] = rng.choice(
                [arrays[name][:-1], arrays[name][:0], arrays[name].ravel(), arrays[name][None]]
            )
        else:
            arrays[name].flat[rng.randrange(arrays[name].size)] = np.array(
                rng.choice([-1, 0, 70, 2**31 - 1])
            ).astype(arrays[name].dtype)
    else:
        holder, key = header, rng.choice(sorted(header))
        while isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.85:
            holder = holder[key]
            key = rng.choice(sorted(holder) if isinstance(holder, dict) else range(len(holder)))
        holder[key] = rng.choice([-1, 0, 3, 10**12, 0.5, None, "x", [], {}])
    return model_file.Contents(header, arrays)


def use_mutated_models():
    speech, warnings.showwarning = samples.spoken(["MA"])[0], lambda *_, **__: None
    uses = {
        "g2p": lambda model: model.predict(["cice", "shaxo", ""]),
        "tag": lambda model: model.predict([[("the", "DT"), ("Zoë", "NN")]]),
        "speech": lambda model: (model.predict([speech]), model.align([speech], ["MA"])),
        "aligner": lambda model: model.align([speech], ["m a"]),
    }
    # This process is compiled for a plain CPU, so it also checks the kernels' portable versions.
    test_model_file.test_a_format_1_g2p_model_opens_whole()
    test_model_file.test_a_format_1_tagger_opens_whole()
    with tempfile.TemporaryDirectory() as folder:
        for task, use in uses.items():
            contents = model_file.read_model(FIXTURES / f"format1-{task}.model")
            for seed in range(300):
                model_file.write_model(
                    Path(folder, "model"), mutated(contents, random.Random(seed)), durable=False
                )
                print(task, seed, flush=True)
                with contextlib.suppress(StructlatError):
                    use(structlat.load(Path(folder, "model")))


def test_models_with_bounds_checked_kernels(tmp_path):
    checked = os.environ | {
        "NUMBA_BOUNDSCHECK": "1",
        "NUMBA_CACHE_DIR": str(tmp_path),
        "NUMBA_CPU_NAME": "generic",
    }
    done = subprocess.run(
        [sys.executable, "-m", __name__], cwd=ROOT, env=checked, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-20:] + done.stderr[-3000:]


if __name__ == "__main__":
    use_mutated_models()
