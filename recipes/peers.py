"""The test error of `phonetisaurus` or `crfsuite`, with its settings chosen on dev."""

import argparse
import functools
import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import structlat
from corpora import cmudict, nltk_corpora

Settings = dict[str, float]


def best_in_turn(
    tried: Mapping[str, Sequence[float]], dev_error: Callable[[Settings], float], together: int = 1
) -> Settings:
    """The best value of each setting in turn, starting from the first of each.

    The first `together` settings are tried in every combination.
    """

    @functools.cache
    def error_of(*values: float) -> float:
        settings = dict(zip(tried, values, strict=True))
        error = dev_error(settings)
        print(f"{settings}: dev error {error:.2f}", flush=True)
        return error

    best, names = {name: values[0] for name, values in tried.items()}, list(tried)
    for group in [names[:together], *([name] for name in names[together:])]:
        grid = itertools.product(*(tried[name] for name in group))
        candidates = (best | dict(zip(group, values, strict=True)) for values in grid)
        best = min(candidates, key=lambda each: error_of(*each.values()))
    return best


def word_error(output: str, lexicon: cmudict.Lexicon) -> float:
    found = {word: phones for word, *phones in map(str.split, output.splitlines())}
    return 100 * sum(found.get(word) not in lexicon[word] for word in lexicon) / len(lexicon)


def tune_phonetisaurus(folder: Path) -> None:
    """On CMUdict: the most letters and phones in a chunk, and the order of the n-grams."""
    import phonetisaurus

    lexicons = {split: structlat.read_lexicon(path) for split, path in cmudict.files().items()}
    rows = (f"{w}\t{' '.join(p)}\n" for w, variants in lexicons["train"].items() for p in variants)
    (folder / "lexicon").write_text("".join(rows))
    environment = os.environ | phonetisaurus.guess_environment()

    def call(command: str) -> None:
        subprocess.check_output(
            command.split(), cwd=folder, env=environment, stderr=subprocess.DEVNULL
        )

    def error(split: str, settings: Settings) -> float:
        letters, phones, order = settings.values()
        if not (folder / (aligned := f"aligned-{letters}-{phones}")).exists():
            chunks = f"--seq1_max={letters} --seq2_max={phones} --seq1_del=false --seq2_del=true"
            call(f"phonetisaurus-align --input=lexicon --ofile={aligned} {chunks}")
        call(f"estimate-ngram -o {order} -t {aligned} -wl arpa")
        call("phonetisaurus-arpa2wfst --lm=arpa --ofile=model")
        predict = [sys.executable, "-m", "phonetisaurus", "predict", "--model", f"{folder}/model"]
        output = subprocess.check_output(predict, input="\n".join(lexicons[split]), text=True)
        return word_error(output, lexicons[split])

    tried = {"letters": [2, 1], "phones": [2, 3], "order": [8, 6, 7, 10]}
    best = best_in_turn(tried, functools.partial(error, "dev"))
    print(f"Phonetisaurus with {best}: test WER {error('test', best):.2f}")


def tune_crfsuite(folder: Path) -> None:
    """On CoNLL-2000, whose last tenth serves as dev: the penalties, and which weights exist."""
    import pycrfsuite

    from recipes.benchmark.tagging import attributes

    def error(train: nltk_corpora.Split, test: nltk_corpora.Split, settings: Settings) -> float:
        trainer, tagger = pycrfsuite.Trainer("lbfgs", settings, verbose=False), pycrfsuite.Tagger()
        for sentence, labels in zip(*train, strict=True):
            trainer.append(attributes(sentence), labels)
        trainer.train(str(folder / "model"))
        tagger.open(str(folder / "model"))
        found = [tagger.tag(attributes(sentence)) for sentence in test[0]]
        return 100 - 100 * structlat.metrics.tagging_scores(test[1], found)["f1"]

    splits = nltk_corpora.conll2000()
    sentences, labels = splits["train"]
    cut = len(sentences) * 9 // 10
    train, dev = (sentences[:cut], labels[:cut]), (sentences[cut:], labels[cut:])
    tried: dict[str, list[float]] = {
        "c2": [1.0, 0.3, 0.1],
        "feature.possible_states": [0, 1],
        "feature.possible_transitions": [0, 1],
    }
    # More weights call for a heavier penalty, so those two are tried together.
    best = best_in_turn(tried, functools.partial(error, train, dev), together=2)
    print(f"CRFsuite with {best}: test F1 {100 - error(splits['train'], splits['test'], best):.2f}")


def main() -> None:
    jobs = {"phonetisaurus": tune_phonetisaurus, "crfsuite": tune_crfsuite}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=list(jobs))
    with tempfile.TemporaryDirectory() as folder:
        jobs[parser.parse_args().peer](Path(folder))


if __name__ == "__main__":
    main()
