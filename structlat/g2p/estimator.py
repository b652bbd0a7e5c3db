"""The estimator for grapheme-to-phoneme conversion."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from structlat.arguments import as_list, check_count
from structlat.errors import StructlatError
from structlat.estimator import Estimator
from structlat.g2p.options import G2POptions, decoding_for
from structlat.g2p.pronouncer import Pronouncer
from structlat.g2p.pronouncing import AlignedWord, G2PModel, JudgedEntry
from structlat.guarantees.evidence import Evidence, Measure, Outputs
from structlat.io.lexicons.lexicon import entries_of
from structlat.io.lexicons.lexicon_forms import (
    LexiconLike,
    Pronunciation,
    Pronunciations,
    as_lexicon,
    as_phones,
    as_words,
    check_paired,
)
from structlat.io.text import PathLike
from structlat.limits import MAX_K_BEST
from structlat.loading import initial_model, open_initial
from structlat.metrics.edits import compare_each, pronunciation_rates
from structlat.values.predictions import Predictions

if TYPE_CHECKING:
    from structlat.g2p.training import G2PProblem

WordsLike = LexiconLike | Iterable[str]  # a lexicon, or words whose pronunciations come beside them


@dataclass(kw_only=True, eq=False)
class G2P(G2POptions, Estimator[G2PModel]):
    """Learns pronunciations from a lexicon. See docs/g2p.md.

    Each letter emits a reading of zero or more phones, and which letter emits which is latent.

    Args:
        loss: "edit" (the default); "hamming", for letters whose reading differs from that of a
            first alignment; an object of `structlat.losses`; or a function of (reference,
            prediction).
        effort: "normal"; or "high", to have two small networks rescore the best candidates. That
            is more accurate and far slower, and training it needs the `torch` extra.
        search: "beam", or "exact" for the lattice of all paths.
        known_words: Whether the model keeps its lexicon's own pronunciations, and gives them for
            those words. Set it to False on a trained model to see what the weights alone say.
        max_size: The most bytes that the model's file may have: a number, or text such as "2MB".

    It also takes the options of every task, which docs/training.md lists.

    Example:
        >>> G2P().fit({"cat": "K AE T", "tack": "T AE K", "act": "AE K T"}).predict(["tat"])
        [['T', 'AE', 'T']]
    """

    task = "g2p"
    _model_class = G2PModel

    def fit(
        self,
        words: WordsLike,
        pronunciations: Iterable[Pronunciations] | None = None,
        *,
        dev: LexiconLike | None = None,
        init: "G2P | PathLike | None" = None,
    ) -> Self:
        """Train on a lexicon.

        Args:
            words: A list of words; or, without `pronunciations`, a lexicon: a path, a list of
                (word, pronunciation), or a dict from a word to one pronunciation or to a list of
                lists of phones.
            pronunciations: For each word, a list of phones, or a string with spaces between them.
            dev: A lexicon that chooses when to stop. By default, part of the data is held out.
            init: A G2P or its path, to continue from. It is left as it is.

        Returns:
            This estimator.
        """
        from structlat.g2p.training import train_g2p

        lexicon = as_lexicon(words, pronunciations)
        dev_lexicon = None if dev is None else as_lexicon(dev)
        init, keys = open_initial(init), [*lexicon, *(dev_lexicon or ())]
        start = initial_model(init, self)
        trained = train_g2p(self, lexicon, dev_lexicon, start, self._budget(keys, init))
        return self._keep(trained, keys, init)

    def _pronouncer(self, lexicon: LexiconLike | None = None) -> Pronouncer:
        given = {} if lexicon is None else as_lexicon(lexicon)
        return Pronouncer(self._model, decoding_for(self), given, self.known_words)

    @property
    def phones_(self) -> list[str]:
        """The phones that the model knows."""
        return list(self._model.transducer.alphabet.phones)

    def predict(
        self, words: Iterable[str], *, lexicon: LexiconLike | None = None
    ) -> list[list[str]]:
        """Return the best pronunciation of each word, as a list of phones.

        Args:
            words: A list of words. A letter that training never saw gives no phones, and is named
                in a warning.
            lexicon: Pronunciations of your own, as `fit` takes them. They come first, then those of
                the model's own lexicon, and then its guesses.
        """
        return Predictions(self._pronouncer(lexicon).predict(as_words(words)))

    def look_up(self, words: Iterable[str]) -> list[list[list[str]]]:
        """Return each word's pronunciations in the model's own lexicon. Other words have none.

        A model with a tight `max_size` keeps only the words that its weights get wrong.
        """
        return list(map(self._pronouncer().look_up, as_words(words)))

    def predict_text(
        self,
        texts: Iterable[str],
        *,
        lexicon: LexiconLike | None = None,
        language: str | None = None,
        ipa: bool = False,
    ) -> list[str]:
        """Pronounce running text, and keep its punctuation.

        Args:
            texts: A list of texts, such as sentences or paragraphs.
            lexicon: As for `predict`.
            language: The language in which to read numbers, such as "de". The default is English
                for a model of English, and otherwise numbers are not read.
            ipa: Whether to write the ARPAbet phones in IPA.

        Returns:
            A line for each text, with " | " between its words and marks. In IPA, the line is
            spaced as the text is.

        Example:
            >>> import structlat
            >>> structlat.load("english-g2p").predict_text(["I read it for $5."], ipa=True)
            ['ˈaɪ ˈɹɛd ˈɪt ˈfɔɹ ˈfaɪv ˈdɑlɚz.']
        """
        from structlat.g2p.running_text import TextPronouncer
        from structlat.text.arpabet import check_arpabet
        from structlat.text.spelling_out import check_language

        given = as_list(texts, "texts")
        if odd := [text for text in given if not isinstance(text, str)]:
            raise StructlatError(f"a text must be a string, not {odd[0]!r:.60}")
        if ipa:
            check_arpabet(self.phones_)
        if language is not None:
            check_language(language)
        pronouncer = self._pronouncer(lexicon)
        return TextPronouncer(pronouncer, language or self._model.language, ipa).pronounce(given)

    def predict_nbest(
        self,
        words: Iterable[str],
        k: int,
        *,
        probabilities: bool = False,
        lexicon: LexiconLike | None = None,
    ) -> list[list[tuple[list[str], float]]]:
        """Return the k best distinct pronunciations of each word.

        Args:
            words: A list of words.
            k: The most pronunciations to give for a word.
            probabilities: Whether to give the probability that each is right, in place of its
                score. The probabilities of a word's guesses add up to less than 1, since every
                candidate may be wrong. A listed word has only its entries, with equal shares.
            lexicon: As for `predict`.

        Returns:
            For each word, pairs (phones, score), best first. A score is not a log probability. A
            word's listed pronunciations come first, with the score of the best guess.
        """
        check_count("k", k, 1, MAX_K_BEST)
        return self._pronouncer(lexicon).predict_nbest(as_words(words), k, probabilities)

    def accepts(self, words: Iterable[str]) -> list[bool]:
        """Say of each word whether its predicted pronunciation may go unchecked.

        This needs `guarantee(..., max_error=...)` first.
        """
        if not (acceptance := self._acceptance):
            raise StructlatError("this needs a guarantee with max_error")
        _, confidences = self._predict_with_confidences(as_words(words))
        return [confidence >= acceptance.threshold for confidence in confidences]

    def _predict_with_confidences(self, words: list[str]) -> tuple[list[list[str]], list[float]]:
        """Return each word's prediction and its probability, which is 1 for a listed word.

        The probabilities come from a wider beam. If that prefers another pronunciation, the
        prediction's probability is taken as 0.
        """
        predicted, ranked = self.predict(words), self.predict_nbest(words, 1, probabilities=True)
        rows = zip(predicted, ranked, self.look_up(words), strict=True)
        return predicted, [
            1.0 if listed else best[0][1] if best and best[0][0] == own else 0.0
            for own, best, listed in rows
        ]

    def least_likely(self, lexicon: LexiconLike, count: int) -> list[JudgedEntry]:
        """Find the new entries that are most worth checking for typing errors.

        Args:
            lexicon: A lexicon, as `fit` takes it. A model learns the errors of its own training
                lexicon, so use `proofread` for that one.
            count: The most entries to give.

        Returns:
            Tuples (word, its phones, their probability, the predicted phones), least likely first.
            The probability is 0 if the readings that the model has learned cannot spell the phones.
        """
        check_count("count", count)
        return self._model.least_likely(entries_of(as_lexicon(lexicon)), count, decoding_for(self))

    def proofread(self, lexicon: LexiconLike, count: int) -> list[JudgedEntry]:
        """Do as `least_likely` does, judging each quarter of the lexicon by a model of the rest.

        Those models have this estimator's parameters. This estimator need not be trained, and it
        is left as it is.
        """
        from structlat.g2p.training import proofread

        check_count("count", count)
        return proofread(self, as_lexicon(lexicon), count)

    def align(
        self, words: Iterable[str], pronunciations: Iterable[Pronunciation]
    ) -> list[AlignedWord | None]:
        """Say which phones of a known pronunciation each character gives.

        Args:
            words: A list of words.
            pronunciations: One pronunciation for each word.

        Returns:
            For each word, a list of (character, phones); or None if the readings that the model has
            learned cannot spell its pronunciation.
        """
        model, words = self._model, as_words(words)
        references = list(map(as_phones, as_list(pronunciations, "pronunciations")))
        check_paired(words, references)
        return model.align(words, references, decoding_for(self))

    def evaluate(
        self, words: WordsLike, pronunciations: Iterable[Pronunciations] | None = None
    ) -> dict[str, float]:
        """Score the predictions against a lexicon. The arguments are those of `fit`.

        Returns:
            `wer` and `per` as fractions; the counts `words` and `wrong_words`; and, of phones,
            `errors`, `substitutions`, `deletions`, `insertions` and `reference_length`. Each word
            is compared with the closest of its pronunciations. `known_words` counts those that
            came from the model's own lexicon.
        """
        lexicon = as_lexicon(words, pronunciations)
        rows = zip(lexicon.values(), self.predict(lexicon), strict=True)
        known = sum(map(bool, self.look_up(lexicon)))
        return pronunciation_rates(compare_each(rows)) | {"known_words": known}

    def score(
        self, words: WordsLike, pronunciations: Iterable[Pronunciations] | None = None
    ) -> float:
        """Return the word accuracy, 1 - WER. The arguments are those of `fit`."""
        return 1 - self.evaluate(words, pronunciations)["wer"]

    def _list_keys(self, inputs: WordsLike) -> Iterable[str]:
        if isinstance(inputs, str | os.PathLike):
            return as_lexicon(inputs)
        entries = inputs if isinstance(inputs, Collection) else ()
        return (entry if isinstance(entry, str) else entry[0] for entry in entries)

    def _judge(
        self,
        inputs: WordsLike,
        outputs: Iterable[Pronunciations] | None,
        accept: str | None,
        spans: bool,
    ) -> Evidence:
        lexicon = as_lexicon(inputs, outputs)
        predicted, confidences = self._predict_with_confidences(list(lexicon))
        compared = list(compare_each(zip(lexicon.values(), predicted, strict=True)))
        is_right, ones = [not own.edits for own in compared], np.ones(len(compared))
        wrong = Measure(
            "the share of the words that are wrong", ones - is_right, ones, is_binary=True
        )
        name = "the mean of a word's phone errors over its phones, capped at 1,"
        edits = Measure.of_shares(name, ((len(own.edits), len(own.reference)) for own in compared))
        return Evidence(
            "word", [wrong, edits], Outputs.one_each("pronunciation", confidences, is_right)
        )

    def _problem(
        self, inputs: WordsLike, outputs: Iterable[Pronunciations] | None, model: G2PModel | None
    ) -> "G2PProblem":
        from structlat.g2p.training import describe_problem

        return describe_problem(self, as_lexicon(inputs, outputs))
