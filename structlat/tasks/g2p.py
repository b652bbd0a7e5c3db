"""Grapheme-to-phoneme conversion."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np

from structlat.errors import StructlatError, check_choice, check_count, warn
from structlat.features.spelling import letters_of
from structlat.io.lexicon import Lexicon
from structlat.io.model_file import Contents
from structlat.kernels.lattice import MAX_REFERENCES
from structlat.learn.stage import Defaults, Stage
from structlat.limits import MOST_RESULTS
from structlat.metrics.edits import Compared, compare_each, summarise
from structlat.parallel import blocks, slices, workers
from structlat.ragged import Array, Ragged
from structlat.structures import paths
from structlat.structures.chunking import LONGEST_CHUNK
from structlat.structures.transducer import (
    EXACT,
    REFERENCES_ONLY,
    Beam,
    ScoredWords,
    Transducer,
    no_references,
)
from structlat.structures.transducer_model import TransducerModel
from structlat.tasks.certifiable import Certifiable
from structlat.tasks.estimator import interruptible, listed
from structlat.tasks.lexicons import as_lexicon, as_phones, as_words, check_paired

Aligned = list[tuple[str, list[str]]]

_WARM = Stage("hinge", 3, "arow", 0.05, tolerance=0.03)
_FINAL = Stage("probit", 3, "arow", 0.05, noise=0.25, tolerance=0.03)
_DEFAULTS = Defaults(_WARM, _FINAL, gradient_rate=0.1)
_SMALL_DEFAULTS = Defaults(replace(_WARM, epochs=5), replace(_FINAL, epochs=6), gradient_rate=0.1)
_SMALL = 200_000  # letters; below this, training is quick enough to run longer, and twice
_TRAINING_BEAM = Beam(1.5, 5)
_WIDTH = 32


@dataclass(kw_only=True, eq=False)
class G2P(Certifiable):
    """Learns pronunciations from a lexicon. Each letter emits a latent chunk of phones.

    `loss` is "edit" or "hamming" (against a first alignment). `search` is "beam" or "exact".
    """

    search: str = "beam"

    _TASK = "g2p"
    _EXAMPLE = "word"
    _LOSSES = ("edit", "hamming")

    @interruptible
    def fit(
        self, words: Any, pronunciations: Any = None, *, dev: Any = None, init: Any = None
    ) -> Self:
        """Train on words and their pronunciations, or on a lexicon alone.

        A pronunciation is a list of phones, or a string with spaces between them. A lexicon, and
        `dev`, is a path, a list of (word, pronunciation), or a dict from a word to one
        pronunciation or to a list of lists of phones. `init` is a G2P, or the path of one.
        """
        hamming = self._loss_name() == "hamming"
        lexicon = _learnable(as_lexicon(words, pronunciations))
        held = None if dev is None else as_lexicon(dev)
        small = sum(map(len, lexicon)) < _SMALL
        stages, beam = (
            self._plan(_SMALL_DEFAULTS if small else _DEFAULTS),
            self._beam(_TRAINING_BEAM),
        )
        self._margin = (2.0 if small else 1.2) * max(stage.loss_scale for stage in stages)
        if any(
            stage.optimiser != "arow" and stage.surrogate != "probit-unbiased" for stage in stages
        ):
            # Only AROW holds scores to the scale of the loss; others spread them wider.
            beam, self._margin = self._beam(Beam(8.0, 16)), 10.0
        model = TransducerModel() if init is None else self._initial(init)._model

        self._say(f"Aligning {len(lexicon):,} words.")
        entries = [(word, phones) for word, variants in lexicon.items() for phones in variants]
        spelled = [word for word, _ in entries]
        with workers(self.jobs) as mapper:
            model, alignment = model.extended(spelled, [e[1] for e in entries], mapper)
        if alignment.min() < 0:
            owners = model.alphabet.encode_words(spelled).letters.owners()
            lost = [entries[i] for i in np.unique(owners[alignment < 0])]
            _report_skipped(lost, "a letter of theirs has too many readings")
        data = _dataset(model, lexicon, beam, 1 if hamming else MAX_REFERENCES)
        measured = replace(data, beam=self._beam(Beam(self._margin, _WIDTH)), guided=False)
        weights = self._learn(
            stages,
            replace(data, alignment=np.maximum(alignment, 0)) if hamming else data,
            model.weights,
            batch=int(np.clip(data.size // 100, 1, 128)),
            dev=replace(_dataset(model, held, measured.beam), guided=False) if held else None,
            unguided=measured,
            refit=small,
        )
        self._model: TransducerModel = model.compacted(weights)
        self._entries = len(entries)
        return self

    def predict(self, words: Iterable[str]) -> list[list[str]]:
        """The phones of each word. Letters unseen in training are named in a warning."""
        words = self._checked(words)
        names = np.array(self._model.alphabet.phones, object)

        def spell(scored: ScoredWords) -> list[list[str]]:
            phones, offsets = scored.outputs()  # each word's last phone comes first
            return Ragged(names[phones[::-1]], offsets[-1] - offsets[::-1]).lists()[::-1]

        return self._over(words, self._beam(Beam(self._margin, _WIDTH)), spell)

    def predict_nbest(self, words: Iterable[str], k: int) -> list[list[tuple[list[str], float]]]:
        """For each word, its k best distinct pronunciations and their scores."""
        check_count("k", k, 1, MOST_RESULTS)
        words = self._checked(words)

        def ranked(scored: ScoredWords) -> list[list[tuple[list[str], float]]]:
            found = [paths.k_best(scored.trellis, i, k) for i in range(len(scored.spans) - 1)]
            return [
                [
                    ([p for chunk in self._chunks(scored, path) for p in chunk], float(score))
                    for path, score in zip(arcs, scores, strict=True)
                ]
                for arcs, scores in found
            ]

        beam = self._beam(Beam(1e9, _WIDTH + 6 * k)) if k <= 100 else EXACT
        found = self._over(words, beam, ranked)
        short = [i for i, results in enumerate(found) if len(results) < k and beam != EXACT]
        for i, results in zip(
            short, self._over([words[i] for i in short], EXACT, ranked), strict=True
        ):
            found[i] = results
        return found

    def align(self, words: Iterable[str], pronunciations: Iterable[Any]) -> list[Aligned | None]:
        """Each character of a word with its phones; None where no learned chunks spell them."""
        words = self._checked(words)
        sounds = [[as_phones(phones)] for phones in listed(pronunciations, "pronunciations")]
        check_paired(words, sounds)

        def forced(scored: ScoredWords) -> list[list[list[str]] | None]:
            arcs, scores = paths.best_paths(scored.given)
            return [
                self._chunks(scored, path) if score > -np.inf else None
                for path, score in zip(np.split(arcs, scored.spans[1:-1]), scores, strict=True)
            ]

        found = self._over(words, REFERENCES_ONLY, forced, sounds)
        return [
            None if chunks is None else self._by_character(word, chunks)
            for word, chunks in zip(words, found, strict=True)
        ]

    def evaluate(self, words: Any, pronunciations: Any = None) -> dict[str, float]:
        """`wer` and `per`, as fractions, with their counts. Takes what `fit` takes."""
        return self._rates(self._compared(as_lexicon(words, pronunciations)))

    def _compared(self, lexicon: Lexicon) -> list[Compared]:
        return list(compare_each(zip(lexicon.values(), self.predict(lexicon), strict=True)))

    @staticmethod
    def _rates(compared: list[Compared]) -> dict[str, float]:
        counts = summarise(compared)
        named = {
            "wer": "sentence_error_rate",
            "words": "sentences",
            "wrong_words": "wrong_sentences",
        }
        return {
            "per": counts["rate"],
            **{name: counts.pop(key) for name, key in named.items()},
            **counts,
        }

    def score(self, words: Any, pronunciations: Any = None) -> float:
        """Word accuracy, 1 - WER."""
        return 1 - self.evaluate(words, pronunciations)["wer"]

    def _beam(self, beam: Beam) -> Beam:
        check_choice("search", self.search, ("beam", "exact"))
        return EXACT if self.search == "exact" else beam

    def _checked(self, words: Iterable[str]) -> list[str]:
        self._check_fitted()
        return as_words(words)

    def _over(
        self,
        words: list[str],
        beam: Beam,
        ask: Callable[[ScoredWords], list[Any]],
        references: Sequence[Sequence[Sequence[str]]] | None = None,
    ) -> list[Any]:
        model, size = self._model, 1 if beam == EXACT else 8192 // max(beam.width, _WIDTH)

        def answer(part: tuple[list[str], Any]) -> tuple[list[Any], dict[str, str]]:
            spellings, guided = model.alphabet.encode_words(part[0]), part[1] is not None
            guides = model.references(part[1]) if guided else no_references(len(part[0]))
            data = Transducer(
                model.machine, len(model.weights), spellings, guides, beam, None, guided
            )
            found = (ask(data.score(block, model.weights)) for block in blocks(data.size, size))
            return list(chain.from_iterable(found)), spellings.unseen

        cuts = slices(len(words), 4 * size)
        parts = ((words[cut], references and references[cut]) for cut in cuts)
        results: list[Any] = []
        unseen: dict[str, str] = {}
        for found, new in self._map(answer, parts):
            results += found
            unseen = new | unseen
        for letter, word in sorted(unseen.items()):
            name = f"U+{ord(letter):04X} {unicodedata.name(letter, '')}".strip()
            warn(f"{letter!r} ({name}), as in {word!r}, was not in the lexicon and gives no phones")
        return results

    def _chunks(self, scored: ScoredWords, arcs: Array) -> list[list[str]]:
        """The phones of each letter, in reading order."""
        names, chunks = self._model.alphabet.phones, self._model.chunks
        return [[names[p] for p in chunks[c][::-1]] for c in scored.trellis.output[arcs[:-1][::-1]]]

    def _by_character(self, word: str, chunks: list[list[str]]) -> Aligned:
        remaining, knows = iter(chunks), self._model.alphabet.knows
        return [
            (character, [p for c in letters_of(character) if knows(c) for p in next(remaining)])
            for character in unicodedata.normalize("NFC", word)
        ]

    def _examples(self, words: Any, pronunciations: Any) -> list[Any]:
        return [
            (word, variants[:MAX_REFERENCES])
            for word, variants in as_lexicon(words, pronunciations).items()
        ]

    def _fit_prior(self, examples: list[Any], zero: bool) -> None:
        self.fit(examples)
        self._margin = 30.0 if zero else self._margin  # unit noise spreads the scores wide

    def _measured(self, examples: list[Any], guided: bool) -> Transducer:
        beam = self._beam(Beam(self._margin, _WIDTH))
        if guided:  # the references stay in, and so do rivals that a loss could lift to the top
            beam = self._beam(Beam(self._margin + 4, 2 * _WIDTH))
        return replace(_dataset(self._model, dict(examples), beam), guided=guided)

    def _loss_in_words(self) -> str:
        return "its edits to the closest reference, over the shortest one's phones, capped at 1"

    def _vector(self) -> Array:
        return self._model.weights

    def _set_vector(self, weights: Array) -> None:
        self._model = replace(self._model, weights=weights.astype(np.float16).astype(np.float32))

    def _export(self) -> Contents:
        model = self._model
        header, arrays = model.parts()
        summary = {
            "entries": self._entries,
            "letters": len(model.alphabet.letters) - 1,
            "phones": len(model.alphabet.phones),
            "chunks": len(model.chunks),
            "weights": len(model.weights),
        }
        return Contents({"summary": summary, "margin": self._margin, **header}, arrays)

    def _import(self, contents: Contents) -> None:
        self._model = TransducerModel.from_parts(*contents)
        self._margin = abs(float(contents.header["margin"]))
        self._entries = contents.header["summary"]["entries"]


def _dataset(
    model: TransducerModel, lexicon: Lexicon, beam: Beam, together: int = MAX_REFERENCES
) -> Transducer:
    """One example for each word, with up to `together` of its pronunciations as references."""
    examples = [
        (word, variants[start : start + together])
        for word, variants in lexicon.items()
        for start in range(0, len(variants), together)
    ]
    spellings = model.alphabet.encode_words([word for word, _ in examples])
    references = model.references([variants for _, variants in examples])
    return Transducer(model.machine, len(model.weights), spellings, references, beam)


def _learnable(lexicon: Lexicon) -> Lexicon:
    sounds = [phones for variants in lexicon.values() for phones in variants]
    whole = {phones[0] for phones in sounds if len(phones) == 1 and len(phones[0]) > 3}
    if len(whole) > max(len(sounds) / 2, 10):
        raise StructlatError(
            f"pronunciations such as {min(whole)!r} need spaces between their phones"
        )
    kept: Lexicon = {}
    skipped = []
    for word, variants in lexicon.items():
        for phones in variants:
            if len(phones) > LONGEST_CHUNK * len(letters_of(word)):
                skipped.append((word, phones))
            else:
                kept.setdefault(word, []).append(phones)
    _report_skipped(skipped, f"they have over {LONGEST_CHUNK} phones a letter")
    if not kept:
        raise StructlatError("no entry of the lexicon can be learned")
    return kept


def _report_skipped(entries: list[tuple[str, list[str]]], reason: str) -> None:
    if entries:
        listing = "".join(f"\n  {word}\t{' '.join(phones)}" for word, phones in entries)
        warn(f"skipped {len(entries)} of the entries, since {reason}:{listing}")
