"""How many typing errors `proofread` finds, when one entry in a hundred has one."""

import argparse
import random

import structlat
from corpora import cmudict, sigmorphon2020


def with_typo(phones: list[str], inventory: list[str], rng: random.Random) -> list[str]:
    """With a phone replaced, dropped or added, or with two neighbours swapped."""
    at, other = rng.randrange(len(phones)), rng.choice(inventory)
    pair = phones[at : at + 2]
    changed = rng.choice([[other, *pair[1:]], pair[1:], [other, *pair], pair[::-1]])
    return [*phones[:at], *changed, *phones[at + 2 :]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="+", choices=["cmudict", *sigmorphon2020.LANGUAGES])
    for corpus in parser.parse_args().corpus:
        files = cmudict.files() if corpus == "cmudict" else sigmorphon2020.files(corpus)
        lexicon, rng, typos = structlat.read_lexicon(files["train"]), random.Random(0), set()
        inventory = sorted({phone for [phones, *_] in lexicon.values() for phone in phones})
        for word in rng.sample(sorted(lexicon), len(lexicon) // 100):
            typed = with_typo(lexicon[word][0], inventory, rng)
            if typed and typed not in lexicon[word]:
                lexicon[word][0] = typed
                typos.add((word, *typed))
        listed = structlat.G2P().proofread(lexicon, 3 * len(typos))
        is_typo = [(word, *phones) in typos for word, phones, _, _ in listed]
        found = [sum(is_typo[: times * len(typos)]) / len(typos) for times in (1, 3)]
        print(
            f"{corpus}: of {len(typos):,} errors, {found[0]:.0%} are in a list of that length, "
            f"and {found[1]:.0%} in one three times as long"
        )


if __name__ == "__main__":
    main()
