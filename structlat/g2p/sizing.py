"""Dividing a file's size between a G2P's weights and the words that it keeps.

The lexicon is kept whole if it is small beside the size. Otherwise only the words that the weights
get wrong are kept, and fewer weights make more of those.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from structlat.errors import collected_warnings, note, option, warn
from structlat.g2p.known_words import KnownWords
from structlat.g2p.pronouncing import Decoding, G2PModel
from structlat.g2p.pruning import PrunableG2P
from structlat.io.lexicons.lexicon import Lexicon
from structlat.learn.budget import Budget
from structlat.values.trained import Trained

_MOST_FOR_WHOLE, _MOST_FOR_EXCEPTIONS = 0.25, 0.5  # shares of the size
_SAMPLE = 4000  # words, by which the exceptions are counted before the last stage
_LEFT_WRONG = 0.8  # the share of those exceptions that the last stage is expected to leave
_SPARE = 1.03  # times the room that the exceptions seem to need
_MOST_TRIES = 6


@dataclass(frozen=True)
class Sizing:
    budget: Budget[G2PModel]
    blank: G2PModel  # with the readings, and all that an initial model hands on
    lexicon: Lexicon  # the words to keep, which may be none
    how: Decoding

    def _keeping(self, lexicon: Lexicon) -> KnownWords | None:
        if not self.lexicon:
            return self.blank.known
        known = KnownWords.of(self.blank.transducer, lexicon)
        return replace(known, is_whole=lexicon is self.lexicon).over(self.blank.known)

    @cached_property
    def _empty(self) -> G2PModel:
        return replace(self.blank, transducer=self.blank.transducer.without_weights())

    @cached_property
    def _least_size(self) -> int:
        return self.budget.measure(Trained(self._empty, []))

    def _room_for(self, lexicon: Lexicon) -> int:
        model = replace(self._empty, known=self._keeping(lexicon))
        return self.budget.measure(Trained(model, [])) - self._least_size

    @cached_property
    def _room_for_whole(self) -> int:
        return self._room_for(self.lexicon)

    @property
    def _keeps_whole(self) -> bool:
        return self._room_for_whole <= _MOST_FOR_WHOLE * (self.budget.size - self._least_size)

    @property
    def _most_room(self) -> int:
        return int(_MOST_FOR_EXCEPTIONS * (self.budget.size - self._least_size))

    def _leaving(self, room: float) -> Budget[G2PModel]:
        return replace(self.budget, reserved=int(min(room, self._most_room)))

    def prune(
        self, model: PrunableG2P, retrain: Callable[[PrunableG2P], PrunableG2P]
    ) -> PrunableG2P:
        """Return a model that leaves about enough room for the words."""
        pruned = self._leaving(self._room_for_whole * self._keeps_whole).prune(model, retrain)
        if self._keeps_whole:
            return pruned or model
        model = retrain(pruned) if pruned else model
        sample = dict(list(self.lexicon.items())[:: len(self.lexicon) // _SAMPLE + 1])
        wrong = self._find_exceptions(model.packed(), sample)
        room = _LEFT_WRONG * self._room_for(wrong) * len(self.lexicon) / len(sample)
        return self._leaving(room).prune(model, retrain) or model

    def finish(self, model: PrunableG2P, trained: Trained[G2PModel]) -> Trained[G2PModel]:
        """Round the weights, add the words, and drop any weights that they leave no room for."""
        kept, room = self.lexicon, float(self._room_for_whole if self._keeps_whole else 0)
        for attempt in range(_MOST_TRIES, -1, -1):
            fitted = self._leaving(room).finish(model, trained)
            if not self._keeps_whole:
                kept = self._find_exceptions(fitted.model, self.lexicon)
            fitted = replace(fitted, model=replace(fitted.model, known=self._keeping(kept)))
            if (excess := self.budget.measure(fitted) - self.budget.size) <= 0:
                if not self._keeps_whole:
                    note(f"Keeping the {len(kept):,} words that the weights get wrong.")
                return fitted
            if room >= self._most_room:
                break
            room = (
                _SPARE * max(self._room_for(kept), room) + excess
                if attempt > 1
                else self._most_room
            )
        return self._keep_shortest(fitted, kept)

    def _find_exceptions(self, model: G2PModel, lexicon: Lexicon) -> Lexicon:
        """Return the entries that must be kept: the weights get them wrong, or they replace others.

        A word is looked up in its other cases too, so those must be kept with it.
        """
        words = list(lexicon)
        with collected_warnings():  # of letters that only skipped entries have
            pairs = zip(words, model.predict(words, self.how), strict=True)
        respell, old = model.transducer.alphabet.respell, self.blank.known
        wrong = {word.lower() for word, own in pairs if own not in map(respell, lexicon[word])}
        wrong.update(word.lower() for word in words if old and old.look_up(word))
        return {word: variants for word, variants in lexicon.items() if word.lower() in wrong}

    def _keep_shortest(self, fitted: Trained[G2PModel], wrong: Lexicon) -> Trained[G2PModel]:
        """Keep as many of the wrong words as fit. The shortest come first, being the commonest."""
        entries, count = sorted(wrong.items(), key=lambda entry: len(entry[0])), len(wrong)
        while count and (excess := self.budget.measure(fitted) - self.budget.size) > 0:
            count = int(count * self._most_room / (self._most_room + excess) * 0.99)
            known = self._keeping(dict(entries[:count])) if count else self.blank.known
            fitted = replace(fitted, model=replace(fitted.model, known=known))
        warn(
            f"{len(wrong) - count:,} of the lexicon's {len(self.lexicon):,} words will be "
            f"mispronounced, since {option('max_size')} has no room to keep them. Raise it, or "
            f"pass {option('known_words', False)} to spend it all on new words"
        )
        return fitted
