"""Totals against sclite's on STM and CTM, and chunk scores against seqeval's in its six schemes."""

import json
import random
import re
import shutil
import subprocess

import pytest
from seqeval import metrics as seqeval
from seqeval import scheme as schemes

from structlat import metrics
from tests.conftest import cli, need

WORDS = ["a", "b", "cat", "dog", "uh"]


def reference_text(rng, markup):
    def item():
        draw = rng.random() if markup else 1
        if draw < 0.15:
            return f"({rng.choice(WORDS)})"
        if draw < 0.3:
            choices = [" ".join(rng.choices(WORDS, k=rng.randint(0, 2))) or "@" for _ in range(3)]
            return "{ " + " / ".join(choices[: rng.randint(2, 3)]) + " }"
        return rng.choice(WORDS)

    return " ".join(item() for _ in range(rng.randint(0, 8)))


def timed_files(rng, markup):
    stm, ctm = [], []
    for channel in (f"file{number:02} {side}" for number in range(25) for side in "AB"):
        clock = 0.0
        for _ in range(12):
            start = clock + rng.choice([0, 0, 1])
            clock = start + rng.randint(1, 4)
            is_ignored = rng.random() < 0.05
            text = "IGNORE_TIME_SEGMENT_IN_SCORING" if is_ignored else reference_text(rng, markup)
            stm.append(f"{channel} speaker{rng.randrange(6)} {start:.2f} {clock:.2f} {text}\n")
        for tick in range(int(4 * clock) + 4):
            if rng.random() < 0.35:
                times = f"{tick / 4 + 0.16:.2f} {rng.choice([0.1, 0.22])}"
                ctm.append(f"{channel} {times} {rng.choice(WORDS)}\n")
    return "".join(stm), "".join(ctm)


@pytest.mark.parametrize("markup", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_stm_and_ctm_totals_equal_sclites(tmp_path, seed, markup):
    need(shutil.which("sctk"), "NIST's sctk")
    files = tmp_path / "ref.stm", tmp_path / "hyp.ctm"
    for path, text in zip(files, timed_files(random.Random(seed), markup), strict=True):
        path.write_text(text)
    arguments = ["-r", files[0], "stm", "-h", files[1], "ctm", "-D", "-o", "rsum", "stdout"]
    table = subprocess.run(["sctk", "sclite", *arguments], capture_output=True, text=True).stdout
    theirs = {
        name: [int(count) for count in (words, *rest.split()[1:4])]
        for name, words, rest in re.findall(
            r"\| *(speaker\d|Sum) *\| *\d+ +(\d+) *\|([^|]+)", table
        )
    }
    found = json.loads(cli("score", *files, "--by-speaker", "--json").stdout)
    kinds = "reference_length", "substitutions", "deletions", "insertions"
    rows = {**found["speakers"], "Sum": found}
    assert {name: [row[kind] for kind in kinds] for name, row in rows.items()} == theirs


ROLES = {"IOB1": "IB", "IOB2": "IB", "IOE1": "IE", "IOE2": "IE", "IOBES": "IBES", "BILOU": "IBLU"}


def written(chunks, scheme):
    """Tags for a list of (type, length), where a type of None is outside."""
    tags, kinds = [], [None, *(kind for kind, _ in chunks), None]
    for index, (kind, length) in enumerate(chunks):
        roles = ["I"] * length
        if scheme in ("IOB2", "IOBES", "BILOU") or (scheme == "IOB1" and kinds[index] == kind):
            roles[0] = "B"
        if scheme == "IOE2" or (scheme == "IOE1" and kinds[index + 2] == kind):
            roles[-1] = "E"
        if scheme in ("IOBES", "BILOU"):
            roles[-1] = ROLES[scheme][2 + (length == 1)]
        tags += [f"{role}-{kind}" if kind else "O" for role in roles]
    return tags


@pytest.mark.parametrize("scheme", ROLES)
def test_chunk_scores_equal_seqevals(scheme):
    rng = random.Random(scheme)
    tags = ["O", *(f"{role}-{kind}" for role in ROLES[scheme] for kind in "XY")]

    def damaged(sentences):
        return [[rng.choice(tags) if rng.random() < 0.3 else tag for tag in s] for s in sentences]

    gold = [
        written([(rng.choice(["X", "Y", None]), rng.randint(1, 3)) for _ in range(4)], scheme)
        for _ in range(1500)
    ]
    cases = [(gold, {"strict": True}), (damaged(gold), {"strict": True, "scheme": scheme})]
    if scheme != "BILOU":  # without `strict`, seqeval knows neither L nor U
        cases.append((damaged(gold), {}))
    for references, options in cases:
        predictions = damaged(gold)
        found = metrics.tagging_scores(references, predictions, **options)
        mode = {"mode": "strict", "scheme": getattr(schemes, scheme)} if options else {}
        theirs = seqeval.classification_report(references, predictions, output_dict=True, **mode)
        for name, row in {"micro avg": found, **found["types"]}.items():
            ours = [row[key] for key in ("precision", "recall", "f1", "reference_chunks")]
            assert ours == pytest.approx(list(theirs[name].values())), (name, options)
