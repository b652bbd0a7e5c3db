"""Small random problems of each structure, with all their pairs (y, z) listed."""

from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import product
from types import SimpleNamespace

import numpy as np

from structlat import losses
from structlat.ctc.structure import CtcStructure
from structlat.g2p import templates as layout
from structlat.g2p.model import TransducerModel
from structlat.g2p.structure import Transducer
from structlat.g2p.weight_choice import extend_model
from structlat.kernels.tagging import PADDING, Layout, Tokens
from structlat.learn.stack import Adjustable, Fold, Stack, Term
from structlat.ragged import Ragged, offsets_of
from structlat.search.enumerated import Enumerated
from structlat.search.k_best import Example, Judge
from structlat.search.structure import Subset
from structlat.speech.acoustic.hmm import Hmm
from structlat.speech.acoustic.model import FrameFeatures
from structlat.speech.boundaries.structure import BoundaryStructure, Candidates
from structlat.speech.training.structure import SpeechExample, SpeechStructure
from structlat.tagging.given_scores import GivenChain
from structlat.tagging.label_states import LabelStates
from structlat.tagging.structure import ChainStructure
from tests.custom.problems import PROBLEMS, as_structure
from tests.oracle import Pair, chunk_errors, collapsed, levenshtein
from tests.search.transducer_oracle import transducer_features

UNKNOWN = frozenset()
IOB, BIOES = ("B-X", "B-Y", "I-X", "I-Y", "O"), ("B-X", "E-X", "I-X", "O", "S-X", "S-Y")


def edit_function():
    """Its lists hold every output of these small problems, so its search must be exact."""
    return losses.Function(lambda true, found: levenshtein(tuple(true), tuple(found)), k=1000)


def transducer(rng, hamming=False, function=False):
    def text(symbols, least, most):
        return list(rng.choice(list(symbols), rng.integers(least, most + 1)))

    words = ["".join(text("abc", 1, 4)) for _ in range(7)]
    sounds = [text(["P", "Q", "R1"], 1, 4) for _ in words]
    templates = layout.letter_templates(small=True)
    model = TransducerModel(
        templates=layout.template_array(templates), shared_size=64, weights=np.zeros(64, np.float32)
    )
    model, *_ = extend_model(model, words, sounds)
    # Seen and unseen words, an empty one, several references, and ones that no path spells.
    inputs = [words[0][:3], words[1][:3], "", "".join(text("abc", 1, 3))]
    references = [[sounds[0]], [sounds[1], sounds[2]], [sounds[3]], [["unknown", "P"]]]
    spellings = model.alphabet.encode_words(inputs)
    options = [[range(len(model.slots[c])) for c in row] for row in spellings.letters.lists()]
    pinned = [tuple(rng.choice(slots) for slots in word) for word in options]

    def spell(word, slots):
        readings = [
            model.slots[c][slot] for c, slot in zip(spellings.letters.row(word), slots, strict=True)
        ]
        return tuple(
            model.alphabet.phones[p] for reading in readings for p in model.readings[reading]
        )[::-1]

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
        losses.Hamming() if hamming else losses.Edit(),
        alignment=alignment,
    )
    if function:
        examples = [Example(word, right) for word, right in zip(inputs, references, strict=True)]
        judge = Judge(edit_function().function, 1000, model.alphabet.phones, examples, True)
        data = replace(data, loss=judge)
    return data, listing


def chain(
    rng, loss="hamming", substates=1, labels=("p", "q", "r"), scheme=None, vectors=False, others=()
):
    """`others` are partial labels, or labels that the model lacks, for half of the tokens."""
    space = LabelStates(list(labels), scheme, scheme == "iob2", substates)
    states, lengths = len(space.label_of), [3, 0, 1, 3]
    spans, width = offsets_of(lengths), 0 if vectors else 3
    # Four attributes with full rows; two with weights for some states only.
    partial = Ragged.of([[0], sorted({0, states - 1})])
    layout = Layout(states, 4, partial.offsets, partial.values.astype(np.uint16))
    attributes = rng.integers(-1, 6, (spans[-1], width))
    values = rng.choice([1.0, -0.5], attributes.shape)
    dense = rng.standard_normal((spans[-1], 4 if vectors else 0)).astype(np.float32)
    offsets = np.arange(spans[-1] + 1) * width
    tokens = Tokens(
        offsets, attributes.ravel().astype(np.int32), values.ravel().astype(np.float32), dense
    )
    gold = Ragged.of(rng.integers(len(labels), size=n) for n in lengths)
    gold.values[-1] = len(labels) - rng.integers(2)  # at times, a label that the model lacks
    if others:
        drawn = len(labels) + 1 + rng.integers(len(others), size=spans[-1])
        gold.values[:] = np.where(rng.random(spans[-1]) < 0.5, drawn, gold.values)
    lacking = "B-Z" if loss == "f" else "unseen"
    options = [
        x or labels if isinstance(x, frozenset) else [x] for x in (*labels, lacking, *others)
    ]
    beta, share = (rng.choice([0.5, 1, 2]), rng.choice([0, 0.25])) if loss == "f" else (1, 0)
    level = 0.4
    costs = 1 - np.eye(len(labels) + 1, len(labels))
    costs[:-1] *= rng.integers(1, 5, costs[:-1].shape) / 2 if loss == "costs" else 1
    index = {(a, s): (states + 2 + a) * states + s for a in range(4) for s in range(states)}
    rare = [(4 + row, state) for row, listed in enumerate(partial.lists()) for state in listed]
    index |= {pair: (states + 6) * states + i for i, pair in enumerate(rare)}

    def is_legal(path):
        tags = [labels[space.label_of[state]] for state in path]
        goes_on = [
            tag != "O" and "last" not in space.names[s] and tag[2:]
            for s, tag in zip(path, tags, strict=True)
        ]
        inside = [tag[0] == "I" and tag[2:] for tag in tags]
        return scheme is None or [False, *goes_on] == [*inside, False]

    def errors_of(tags, completions):
        if loss == "f":
            missed, spurious = chunk_errors(tags, completions)
            chunks = 2 * ((1 + beta**2 - level) * missed + level * spurious) / (1 + beta**2)
            tokens = min(sum(map(str.__ne__, tags, true)) for true in completions)
            return share * tokens + (1 - share) * chunks
        if loss in ("edit", "function"):
            return min(levenshtein(tags, true) for true in completions)
        number = [*labels, lacking].index
        pairs = (zip(map(number, true), map(number, tags), strict=True) for true in completions)
        return min(sum(costs[pair] for pair in row) for row in pairs)

    listing = []
    for first, reference in zip(spans, gold.lists(), strict=False):
        listing.append([])
        for path in filter(is_legal, product(range(states), repeat=len(reference))):
            features = Counter((states + 1) * states + state for state in path[-1:])
            for t, state in enumerate(path):
                features[(path[t - 1] if t else states) * states + state] += 1
                present = [
                    *zip(attributes[first + t], values[first + t], strict=True),
                    *enumerate(dense[first + t]),
                ]
                for attribute, value in present:
                    if (attribute, state) in index:
                        features[index[attribute, state]] += float(value)
            output = tuple(space.label_of[list(path)].tolist())
            tags = tuple(labels[label] for label in output)
            completions = list(product(*(options[label] for label in reference)))
            listing[-1].append(
                Pair(output, features, errors_of(tags, completions), tags in completions)
            )
    dimension = max(index.values()) + 1 + PADDING
    task_loss = {
        "hamming": losses.Hamming(),
        "costs": losses.Costs(costs[:-1]),
        "edit": losses.Edit(),
        "f": losses.ChunkF(beta),
        "function": edit_function(),
    }
    references = space, gold, task_loss[loss], (lacking, *others), level, share
    return ChainStructure(*references, layout=layout, dimension=dimension, tokens=tokens), listing


def utterance(rng, words=False, by_frame=False, substates=2, skips=False, function=False):
    """Every way to cut a few frames into tokens, variants, sub-states and silences."""
    variants = [[[0], [1, 0]], [[1]]] if words else [[[0]], [[1]]]
    bigrams = [[0, 1], [1, 2], [2, 0]]
    hmm = Hmm(["a", "b", ""], 2, words, substates, skips, ["x", "y"], variants, bigrams)
    columns, width, edge = 3 * substates, 2, 2
    link = columns * width + 1
    unigram, backoff, bigram = (link + 3 * columns + start for start in (1, 4, 6))

    def spellings(phones, room):
        """(columns, links) for saying the phones in at most `room` frames."""
        if not phones:
            yield [], []
            return
        for used in range(1 if skips else substates, substates + 1):
            for stays in product(range(1, room + 1), repeat=used):
                states = [phones[0] * substates + sub for sub in range(used)]
                said = [state for state, n in zip(states, stays, strict=True) for _ in range(n)]
                links = [
                    link + state
                    for state, n in zip(states, stays, strict=True)
                    for _ in range(n - 1)
                ]
                links += [link + columns + state for state in states]
                links[-1] += columns * (used < substates)
                for rest, more in (
                    spellings(phones[1:], room - len(said)) if len(said) <= room else []
                ):
                    yield said + rest, links + more

    def onward(before, backed_off, room):
        def entry(token):
            if not backed_off and [before, token] in bigrams:
                return [bigram + bigrams.index([before, token])]
            return [unigram + token] if backed_off or before == edge else []

        if room == 0 and entry(edge):
            yield (), [], entry(edge)
        for said, links in spellings([2], room) if words else []:
            for tokens, rest, more in onward(before, backed_off, room - len(said)):
                yield tokens, said + rest, [unigram - 1, *links, *more]
        for token, backs in product(range(2), [False, True]):
            for phones in variants[token] if entry(token) else []:
                for said, links in spellings(phones, room):
                    for tokens, rest, more in onward(token, backs, room - len(said)):
                        yield (
                            (token, *tokens),
                            said + rest,
                            entry(token) + links + [backoff + token] * backs + more,
                        )

    costs = (1 - np.eye(3)) * (rng.integers(1, 5, (3, 3)) / 2 if by_frame else 1)
    examples, listing, longest = [], [], 5 if substates == 2 and not skips else 3
    for size, reference in [
        (longest, (0, 1)),
        (longest - 1, (1,)),
        (0, ()),
        (1, (0, 0)),
        (2, (2,)),
    ]:
        frames = rng.standard_normal((size, width + columns)).astype(np.float32)
        phones = np.sort(rng.integers(2, size=size)) if by_frame else None
        examples.append(SpeechExample(frames, ["xyz"[t] for t in reference], phones))
        listing.append([])
        for tokens, said, links in onward(edge, False, size):
            features = Counter(links)
            for frame, column in zip(frames.tolist(), said, strict=True):
                features.update({column * width + i: frame[i] for i in range(width)})
                features[link - 1] += frame[width + column]
            if by_frame:
                loss = sum(costs[p, pdf // substates] for p, pdf in zip(phones, said, strict=True))
            else:
                loss = levenshtein(tokens, reference)
            listing[-1].append(Pair(tokens, features, loss, loss == 0))

    def frame_features(frames):
        return FrameFeatures(frames[:, :width], frames[:, width:])

    task_loss = losses.Costs(costs) if by_frame else losses.Edit()
    task_loss = edit_function() if function else task_loss
    model = SimpleNamespace(hmm=hmm, frame_features=frame_features, dimension=bigram + 3)
    return SpeechStructure(model, examples, task_loss), listing


def ctc(rng, function=False):
    blank, sizes = int(rng.integers(3)), [4, 0, 3, 2, 1]
    a, b = (label for label in range(3) if label != blank)
    targets, spans, listing = [(a, b, a), (), (b, b), (a, a), ()], offsets_of(sizes), []
    for first, size, target in zip(spans, sizes, targets, strict=False):
        listing.append([])
        for path in product(range(3), repeat=size):
            features = {(first + t) * 3 + label: 1 for t, label in enumerate(path)}
            loss = levenshtein(collapsed(path, blank), target)
            listing[-1].append(Pair(collapsed(path, blank), features, loss, loss == 0))
    task_loss = edit_function() if function else losses.Edit()
    return CtcStructure(spans, 3, blank, Ragged.of(targets), task_loss), listing


def given_chain(rng):
    gold, listing = Ragged.of(rng.integers(3, size=n) for n in (3, 0, 1, 2)), []
    for first, reference in zip(gold.offsets, gold.lists(), strict=False):
        listing.append([])
        for path in product(range(3), repeat=len(reference)):
            cells = [(5 + first + t, label) for t, label in enumerate(path)]
            cells += [*zip((3, *path), path, strict=False), *((4, label) for label in path[-1:])]
            loss = sum(a != b for a, b in zip(path, reference, strict=True))
            listing[-1].append(Pair(path, Counter(3 * r + c for r, c in cells), loss, loss == 0))
    return GivenChain(LabelStates([0, 1, 2]), gold, losses.Hamming()), listing


def boundaries(rng):
    examples, listing = [], []
    for count, end in [(3, 0.1), (1, 0.1), (3, 0.02)]:
        times = (rng.integers(0, 3, count).cumsum()[:, None] + np.arange(3)) / 100
        features = rng.standard_normal((count, 3, 2)).astype(np.float32)
        blocks, costs = rng.integers(3, size=(count, 2)), rng.integers(0, 2, (count, 3)) * 1.5
        typical = np.column_stack([rng.normal(-4, 0.5, count + 1), rng.uniform(0.5, 1, count + 1)])
        examples.append(Candidates(times, features, blocks, (0.0, end), typical, costs))
        listing.append([])
        for chosen in product(range(3), repeat=count):
            lengths = np.diff([0, *times[range(count), chosen], end])
            if lengths.min() > 1e-6:
                unusual = ((np.log(lengths) - typical[:, 0]) / typical[:, 1]) ** 2
                found = Counter({0: -np.minimum(unusual, 16).sum() / 4})
                for boundary, block, value in product(range(count), range(2), range(2)):
                    found[1 + 2 * blocks[boundary, block] + value] += float(
                        features[boundary, chosen[boundary], value]
                    )
                loss = costs[range(count), chosen].sum()
                listing[-1].append(Pair(chosen, found, loss, loss == 0))
    return BoundaryStructure(7, examples), listing


def enumerated(rng):
    present, costs = np.arange(5) < np.array([[5], [1], [3]]), rng.integers(0, 3, (3, 5)) / 2
    data = Enumerated(rng.standard_normal((3, 5, 4)), present, costs, costs == 0)
    return data, [
        [
            Pair((s,), dict(enumerate(data.features[i, s])), costs[i, s], costs[i, s] == 0)
            for s in range(present[i].sum())
        ]
        for i in range(3)
    ]


def stack(rng):
    """Two folds of one chain problem, under models of their own that are zero but for the terms."""
    data, listing = chain(rng, "costs")
    bases = rng.standard_normal((2, 3, data.dimension)) * (rng.random((2, 3, data.dimension)) < 0.5)
    zeros, folds, stacked = np.zeros(data.dimension, np.float32), [], []
    for basis, examples in zip(bases, ([3, 1], [2, 0]), strict=True):
        model = Adjustable(zeros, [Term.of(row) for row in basis])
        folds.append(Fold(Subset(data, np.array(examples)), model))
        stacked += [
            [p._replace(features=dict(enumerate(map(p.score, basis)))) for p in listing[example]]
            for example in examples
        ]
    return Stack(folds), stacked


CASES = {
    "enumerated": enumerated,
    "phones": utterance,
    "phones-costs": lambda rng: utterance(rng, by_frame=True),
    "phones-skips": lambda rng: utterance(rng, skips=True),
    "words": lambda rng: utterance(rng, words=True),
    "words-one-state": lambda rng: utterance(rng, words=True, substates=1),
    "boundaries": boundaries,
    "chain": chain,
    "chain-costs-latent": lambda rng: chain(rng, "costs", substates=2),
    "chain-edit-latent": lambda rng: chain(rng, "edit", substates=2),
    "chain-chunks": lambda rng: chain(rng, labels=("B-X", "I-X", "O"), scheme="iob2"),
    "chain-vectors": lambda rng: chain(rng, vectors=True),
    "chain-partial": lambda rng: chain(rng, "costs", 2, others=(UNKNOWN, frozenset("pr"))),
    "chain-function": lambda rng: chain(rng, "function", substates=2),
    "chain-f-iob2": lambda rng: chain(rng, "f", labels=IOB, scheme="iob2"),
    "chain-f-iob2-partial": lambda rng: chain(
        rng, "f", labels=IOB, scheme="iob2", others=(UNKNOWN, frozenset(["B-X", "I-X"]))
    ),
    "chain-f-latent": lambda rng: chain(rng, "f", 2, ("E-X", "I-X", "O"), others=(UNKNOWN,)),
    "chain-f-any-tags": lambda rng: chain(
        rng, "f", labels=BIOES, others=(UNKNOWN, frozenset(["O", "S-X"]), "I-Z")
    ),
    "given-chain": given_chain,
    "ctc": ctc,
    "ctc-function": lambda rng: ctc(rng, function=True),
    "stack": stack,
    "words-function": lambda rng: utterance(rng, words=True, substates=1, function=True),
    "transducer-function": lambda rng: transducer(rng, function=True),
    "transducer": transducer,
    "transducer-hamming": lambda rng: transducer(rng, hamming=True),
    **{name: partial(as_structure, make) for name, make in PROBLEMS.items()},
}
