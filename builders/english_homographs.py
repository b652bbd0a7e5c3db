"""Train the tagger that chooses among a homograph's pronunciations, for `english-g2p`."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from rapidfuzz.distance import Levenshtein

import structlat
from corpora import homographs
from structlat.g2p.homographs import Homographs, Occurrence, Weights, describe
from structlat.io.lexicons.lexicon import Lexicon
from structlat.text import arpabet

_SIZE = "250kB"
_STEPS = 100  # into which a weight of 1 is divided
_MADE = 6  # examples for each verb
_FURTHEST = 2  # from the corpus's pronunciation, for one of CMUdict's to stand for it
_ARPABET = {arpabet.IPA[phone]: phone for phone in (*arpabet.VOWELS, *arpabet.CONSONANTS)}
_ARPABET |= {"ə": "AH", "ɚ": "ER", "ʤ": "JH", "ʧ": "CH"}
_SOUND = re.compile("|".join(["['ˌ]", *sorted(_ARPABET, key=len, reverse=True)]))
# The corpus or CMUdict has a slip in each of these readings, or does not tell it from another.
_CORRECTED = {
    "abuses_vrb": "ə'bjuːzəz",
    "approximate_vrb": "ə'pɹɑːksəˌmeɪt",
    "document_nou": "'dɑːkjəmənt",
    "document_vrb": "'dɑːkjəˌmɛnt",
    "elaborate_vrb": "ɪ'læbɚˌeɪt",
    "moderate_vrb": "'mɑːdɚˌeɪt",
    "ornament_vrb": "'ɔːɹnəˌmɛnt",
    "refuse_nou": "'ɹɛˌfjuːs",
}


def _as_arpabet(ipa: str) -> list[str]:
    phones, stress = [], "0"
    for sound in _SOUND.findall(ipa):
        if sound in "'ˌ":
            stress = "1" if sound == "'" else "2"
        elif (phone := _ARPABET[sound]) in arpabet.VOWELS:
            phones.append(phone + stress)
            stress = "0"
        else:
            phones.append(phone)
    return phones


def _distance(one: list[str], other: list[str]) -> float:
    """Dictionaries differ in their weak vowels, and homographs in their main stress."""
    stressed = ([n for n, p in enumerate(own) if p[-1] in "012"] for own in (one, other))
    mains = [
        [own[n][-1] == "1" for n in vowels]
        for own, vowels in zip((one, other), stressed, strict=True)
    ]
    bare = ([phone.rstrip("012") for phone in own] for own in (one, other))
    return Levenshtein.distance(*bare) + 0.1 * (one != other) + 9 * (mains[0] != mains[1])


def _match_dictionary(
    readings: dict[str, list[str]], listed: list[list[str]]
) -> dict[str, list[str]]:
    """Give a reading CMUdict's pronunciation, if that is near it and no nearer to another."""
    matched = {}
    for name, phones in readings.items():
        own = [
            variant
            for variant in listed
            if min(readings, key=lambda other: _distance(readings[other], variant)) == name
            and _distance(phones, variant) < _FURTHEST + 1
        ]
        matched[name] = min(own, key=lambda variant: _distance(phones, variant), default=phones)
    return matched


def _choose_labels(rows: list[dict[str, str]], counts: Counter[str]) -> dict[str, str]:
    """Nouns and verbs share their labels, so that the homographs learn from each other."""
    kinds = {row["wordid"]: "verb" if row["label"] == "verb" else "noun" for row in rows}
    if sorted(kinds.values()) == ["noun", "verb"]:
        return kinds
    by_count = sorted(kinds, key=lambda reading: -counts[reading])
    return dict(zip(by_count, ("usual", "second", "third"), strict=False))


def _locate(example: homographs.Example, homograph: str) -> Occurrence:
    sentence, start, end, _ = example
    return Occurrence(homograph, sentence[:start], sentence[start:end], sentence[end:])


def _rows_by_word() -> dict[str, list[dict[str, str]]]:
    rows_of: dict[str, list[dict[str, str]]] = {}
    for row in homographs.rows("wordids"):
        rows_of.setdefault(row["homograph"], []).append(row)
    return rows_of


def list_readings(dictionary: Lexicon) -> dict[str, list[str]]:
    """Return the phones of each of the corpus's readings."""
    phones: dict[str, list[str]] = {}
    for word, rows in _rows_by_word().items():
        given = {row["wordid"]: row["pronunciation"] for row in rows}
        readings = {name: _as_arpabet(_CORRECTED.get(name, ipa)) for name, ipa in given.items()}
        phones |= _match_dictionary(readings, dictionary.get(word, []))
        phones |= {name: readings[name] for name in given if name in _CORRECTED}
    return phones


def _put_after_subjects(found: list[Occurrence], verbs: set[str]) -> Iterator[Occurrence]:
    """Wikipedia seldom says `I` or `we`, so rules make examples of verbs that follow a pronoun."""
    rng = random.Random(0)
    for word in sorted(verbs):
        subjects = ("He", "She") if word.endswith("s") else ("I", "We", "You", "They")
        endings = rng.sample([own.after for own in found if own.homograph == word], _MADE - 1)
        for after in (".", *endings):
            yield Occurrence(word, f"{rng.choice(subjects)} ", word, after)


def train(readings: dict[str, list[str]], examples: list[homographs.Example]) -> Homographs:
    counts = Counter(example.reading for example in examples)
    labels, word_of, choices = dict[str, str](), dict[str, str](), {}
    for word, rows in _rows_by_word().items():
        labels |= (own := _choose_labels(rows, counts))
        word_of |= dict.fromkeys(own, word)
        choices[word] = {label: readings[name] for name, label in own.items()}
    found = [(_locate(e, word_of[e.reading]), labels[e.reading]) for e in examples]
    verbs = {word for word, own in choices.items() if "verb" in own}
    found += [(made, "verb") for made in _put_after_subjects([f for f, _ in found], verbs)]
    sentences = [[_name_attributes(occurrence)] for occurrence, _ in found]
    tagger = structlat.Tagger(max_size=_SIZE).fit(sentences, [[label] for _, label in found])
    return _tabulate(tagger, choices)


def _name_attributes(found: Occurrence) -> list[str]:
    shared, own = describe(found)
    return [*(f"\t{name}" for name in shared), *(f"{found.homograph}\t{name}" for name in own)]


def _tabulate(tagger: structlat.Tagger, choices: dict[str, dict[str, list[str]]]) -> Homographs:
    """Return each label's weights less its rival's, as whole numbers, which pack well."""
    weights = defaultdict(float, tagger.state_features_)
    # With no attributes, only the transitions from the start and to the end give a score.
    for [label], score in tagger.predict_nbest([[["unseen"]]], len(tagger.classes_))[0]:
        weights["\talways", label] += score
    labels = {"": list(map(str, tagger.classes_)), **choices}
    tables: dict[str, Weights] = {word: {name: {} for name in own} for word, own in labels.items()}
    for attribute in sorted({attribute for attribute, _ in weights}):
        word, name = attribute.split("\t")
        for own, table in tables[word].items():
            rival = "noun" if own in ("noun", "verb") else "usual"
            if steps := round(_STEPS * (weights[attribute, own] - weights[attribute, rival])):
                table[name] = steps
    return Homographs(choices, tables.pop(""), tables)


def report(model: structlat.G2P, readings: dict[str, list[str]]) -> None:
    """Score whole sentences of the evaluation part, as a user would pronounce them."""
    examples = homographs.examples("eval")
    counts = Counter(example.reading for example in homographs.examples("train"))
    word_of = {row["wordid"]: row["homograph"] for row in homographs.rows("wordids")}
    lines = model.predict_text(example.sentence for example in examples)
    starts = model.predict_text(example.sentence[: example.start] for example in examples)
    right = commonest = 0
    for example, line, start in zip(examples, lines, starts, strict=True):
        rivals = [name for name, word in word_of.items() if word == word_of[example.reading]]
        spelled = {" ".join(readings[name]): name for name in rivals}
        found, earlier = (
            [spelled[w] for w in own.split(" | ") if w in spelled] for own in (line, start)
        )
        right += found[len(earlier) :][:1] == [example.reading]
        commonest += max(rivals, key=counts.__getitem__) == example.reading
    print(
        f"Of {len(examples):,} homographs, {right / len(examples):.2%} are right. "
        f"The commonest reading gets {commonest / len(examples):.2%}."
    )
