"""The tagger as a component of spaCy's pipelines."""

import subprocess
import sys

from structlat import Tagger
from tests.conftest import ROOT


def test_spacys_workers_and_evaluation(tmp_path):
    texts, spans = ["Ada left Oslo."], [[(0, 3, "PER"), (9, 13, "LOC")]]
    Tagger(epochs=3).fit(texts, spans).save(tmp_path / "model")
    # In a new process, since spaCy keeps its extensions in globals.
    program = """
import sys, spacy, structlat.spacy
nlp = spacy.blank("en")
nlp.add_pipe("structlat", config={"model": sys.argv[1]})
for doc in nlp.pipe(["Ada left Oslo."] * 2, n_process=2, batch_size=1):
    print([0 < entity._.confidence <= 1 for entity in doc.ents])
marked = {"entities": [(0, 3, "PER"), (9, 13, "ORG")]}
scores = nlp.evaluate([spacy.training.Example.from_dict(nlp.make_doc("Ada left Oslo."), marked)])
print(scores["ents_f"], scores["ents_per_type"]["PER"]["f"])
"""
    command = [sys.executable, "-c", program, tmp_path / "model"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    assert done.stdout == "[True, True]\n[True, True]\n0.5 1.0\n", done.stderr
