"""Small random problems of each structure, with all their pairs (y, z) listed."""

from itertools import product

import numpy as np

from structlat.features import templates as layout
from structlat.structures.transducer import Transducer
from structlat.structures.transducer_model import TransducerModel
from tests.oracle import Pair, levenshtein
from tests.transducer_oracle import transducer_features


def transducer(rng, hamming=False):
    def text(symbols, least, most):
        return list(rng.choice(list(symbols), rng.integers(least, most + 1)))

    words = ["".join(text("abc", 1, 4)) for _ in range(7)]
    sounds = [text(["P", "Q", "R1"], 1, 4) for _ in words]
    templates = layout.default_templates()
    model = TransducerModel(
        templates=layout.template_array(templates), shared_size=64, weights=np.zeros(64, np.float32)
    )
    model, _ = model.extended(words, sounds)
    # Seen and unseen words, an empty one, several references, and ones that no path spells.
    inputs = [words[0][:3], words[1][:3], "", "".join(text("abc", 1, 3))]
    references = [[sounds[0]], [sounds[1], sounds[2]], [sounds[3]], [["unknown", "P"]]]
    spellings = model.alphabet.encode_words(inputs)
    options = [[range(len(model.slots[c])) for c in row] for row in spellings.letters.lists()]
    pinned = [tuple(rng.choice(slots) for slots in word) for word in options]

    def spell(word, slots):
        chunks = [
            model.slots[c][slot] for c, slot in zip(spellings.letters.row(word), slots, strict=True)
        ]
        return tuple(model.alphabet.phones[p] for chunk in chunks for p in model.chunks[chunk])[
            ::-1
        ]

    if hamming:
        references = [[list(spell(word, slots))] for word, slots in enumerate(pinned)]
    listing = []
    for word, choices in enumerate(options):
        listing.append([])
        for slots in product(*choices):
            output = spell(word, slots)
            loss = min(levenshtein(output, tuple(r)) for r in references[word])
            if hamming:
                loss = sum(a != b for a, b in zip(slots, pinned[word], strict=True))
            features = transducer_features(model, spellings, word, slots)
            listing[-1].append(Pair(output, features, loss, loss == 0))
    alignment = np.concatenate(pinned).astype(np.int64) if hamming else None
    data = Transducer(
        model.machine,
        len(model.weights),
        spellings,
        model.references(references),
        alignment=alignment,
    )
    return data, listing


CASES = {
    "transducer": transducer,
    "transducer-hamming": lambda rng: transducer(rng, hamming=True),
}
