"""Certificates for chunking on CoNLL-2000, beside the noisy predictor's loss on the test set."""

import numpy as np

import structlat
from corpora import nltk_corpora


def main() -> None:
    splits = nltk_corpora.conll2000()
    sentences, labels = splits["test"]
    for prior in ("zero", "trained"):
        tagger = structlat.Tagger()
        certificate = tagger.certify(*splits["train"], prior=prior)
        losses = [
            np.mean(np.array(found) != gold)
            for seed in range(10)
            for found, gold in zip(tagger.noisy(seed).predict(sentences), labels, strict=True)
        ]
        print(
            f"{certificate}\n{certificate.as_dict()}\nTest loss, 10 draws: {np.mean(losses):.4f}\n",
            flush=True,
        )


if __name__ == "__main__":
    main()
