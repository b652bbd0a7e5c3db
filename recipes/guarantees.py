"""What `guarantee` promises on half of a test set, and what then happens on the other half."""

import argparse
from collections.abc import Callable
from contextlib import suppress

import numpy as np

import structlat
from corpora import cmudict, nltk_corpora
from recipes.iob import entities_of

_DRAWS = 10  # of the half that certifies


def _draw(
    title: str, count: int, trial: Callable[[list[int], list[int]], dict[str, float]]
) -> None:
    rows = []
    for seed in range(_DRAWS):
        order = np.random.default_rng(seed).permutation(count).tolist()
        with suppress(structlat.StructlatError):  # the data could not support the promise
            rows.append(trial(order[: count // 2], order[count // 2 :]))
    columns = {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}
    cells = (
        f"{n} {np.mean(own):.1%} ({min(own):.1%} to {max(own):.1%})" for n, own in columns.items()
    )
    print(f"{title}, promised in {len(rows)} of {_DRAWS} draws: {'; '.join(cells)}", flush=True)


def spanish() -> None:
    splits = nltk_corpora.conll2002("esp")
    tagger, (sentences, tags) = (
        structlat.Tagger().fit(*splits["train"], dev=splits["dev"]),
        splits["test"],
    )
    for name, share in [("max_error", 0.1), ("max_error", 0.05), ("min_recall", 0.9)]:

        def trial(
            first: list[int], second: list[int], name: str = name, share: float = share
        ) -> dict[str, float]:
            promise = (share, None) if name == "max_error" else (None, share)
            given = [sentences[n] for n in first], [tags[n] for n in first]
            tagger.guarantee(*given, max_error=promise[0], min_recall=promise[1])
            found, true = (
                tagger.predict_chunks([sentences[n] for n in second]),
                [entities_of(tags[n]) for n in second],
            )
            pairs = zip(found, true, strict=True)
            right = [
                (s.start, s.end, s.label) in own
                for spans, own in pairs
                for s in spans
                if s.accepted
            ]
            result = {"wrong": 1 - float(np.mean(right))}
            if name == "max_error":
                return {"accepted": len(right) / sum(map(len, found)), **result}
            return {"recall": sum(right) / sum(map(len, true)), **result}

        _draw(f"Spanish spans, {name} {share}", len(sentences), trial)


def pronunciations() -> None:
    files = cmudict.files()
    model, lexicon = (
        structlat.G2P().fit(files["train"], dev=files["dev"]),
        structlat.read_lexicon(files["test"]),
    )
    words = list(lexicon)
    is_right = np.array(
        [own in lexicon[w] for w, own in zip(words, model.predict(words), strict=True)]
    )
    for share in (0.1, 0.05):

        def trial(first: list[int], second: list[int], share: float = share) -> dict[str, float]:
            model.guarantee({words[n]: lexicon[words[n]] for n in first}, max_error=share)
            is_accepted = np.array(model.accepts([words[n] for n in second]))
            return {
                "accepted": is_accepted.mean(),
                "wrong": 1 - is_right[second][is_accepted].mean(),
            }

        _draw(f"CMUdict, max_error {share}", len(words), trial)


def chunking() -> None:
    """Split the training set as `certify` does: 60% train, and 3,574 sentences are held out."""
    splits = nltk_corpora.conll2000()
    order = np.random.default_rng(0).permutation(len(splits["train"][0])).tolist()
    train, held_out = (
        [[side[n] for n in part] for side in splits["train"]]
        for part in (order[:-3574], order[-3574:])
    )
    tagger, (sentences, tags) = structlat.Tagger().fit(*train), splits["test"]
    by_token, by_span = tagger.guarantee(*held_out).bounds
    shares = [
        np.mean(np.not_equal(*pair)) for pair in zip(tagger.predict(sentences), tags, strict=True)
    ]
    for own, loss in [
        (by_token, np.mean(shares)),
        (by_span, 1 - tagger.evaluate(sentences, tags)["f1"]),
    ]:
        print(
            f"{own.loss}: bound {own.bound:.4f}, held out {own.held_out_loss:.4f}, "
            f"test {loss:.4f}, {own.bound / loss:.2f} times"
        )


def main() -> None:
    jobs = {"spanish": spanish, "cmudict": pronunciations, "conll2000": chunking}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+", choices=list(jobs))
    for job in parser.parse_args().jobs:
        jobs[job]()


if __name__ == "__main__":
    main()
