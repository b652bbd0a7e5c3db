"""Correct real misspellings by a learned edit distance. The edits themselves are never given."""

from rapidfuzz import process
from rapidfuzz.distance import OSA

from corpora import misspellings
from structlat import MonotonicAlignment, StructuredModel

Input = tuple[str, list[str]]  # a misspelling, and the words that it may stand for


def edit_features(typo: str, word: str, move: str, i: int, j: int) -> list[object] | None:
    if not min(len(typo) - len(word), 0) - 2 <= i - j <= max(len(typo) - len(word), 0) + 2:
        return None  # so far from the diagonal, there is no need to look
    place = "first" if i == j == 0 else "last" if i >= len(typo) - 1 and j >= len(word) - 1 else ""
    if move == "match" and typo[i] == word[j]:
        return ["same"]
    if move == "match":
        swapped = typo[i : i + 2] == word[j : j + 2][::-1]
        swapped |= typo[max(i - 1, 0) : i + 1] == word[max(j - 1, 0) : j + 1][::-1]
        return [(move, place, swapped), (move, typo[i], word[j], swapped)]
    text, at = (typo, i) if move == "delete" else (word, j)
    is_double = text[at] in (text[at - 1 : at], text[at + 1 : at + 2])
    return [(move, place), (move, is_double), (move, text[at], is_double), (move, text[at], place)]


def load(split: str, size: int = 3000) -> tuple[list[Input], list[str]]:
    """Give each misspelling the five nearest of all the corrections, nearest first."""
    splits = misspellings.splits()
    words = sorted({word for pairs in splits.values() for _, word in pairs})
    typos, truths = zip(*splits[split][:size], strict=True)
    distances = process.cdist(typos, words, scorer=OSA.distance, dtype="uint8")
    nearest = [row.argsort(kind="stable")[:5] for row in distances]
    inputs = [(typo, [words[n] for n in row]) for typo, row in zip(typos, nearest, strict=True)]
    return inputs, list(truths)


def baseline(inputs: list[Input]) -> list[str]:
    """Choose the fewest edits, where swapping two neighbouring letters is one edit."""
    return [candidates[0] for _, candidates in inputs]


STRUCTURE = MonotonicAlignment(edit_features, latent=True)

if __name__ == "__main__":
    model, (inputs, words) = StructuredModel(STRUCTURE).fit(*load("train")), load("test")
    for name, found in ("fewest edits", baseline(inputs)), ("learned", model.predict(inputs)):
        print(f"{name}: {sum(map(str.__ne__, found, words)) / len(words):.2%} wrong")
