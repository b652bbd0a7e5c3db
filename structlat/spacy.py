"""A spaCy component that sets `doc.ents`. spaCy finds it by its entry point, as "structlat"."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Self

try:
    from spacy.language import Language
    from spacy.scorer import get_ner_prf
    from spacy.tokens import Doc, Span
    from spacy.training import Example
    from spacy.util import filter_spans
except ImportError as error:
    raise ImportError(
        "structlat.spacy needs spaCy: install structlat with its `spacy` extra"
    ) from error

from structlat.errors import StructlatError
from structlat.loading import load
from structlat.parallel import batched

if TYPE_CHECKING:  # spaCy imports this module for every pipeline, and LLVM is slow to load
    from structlat.tagging.estimator import Tagger

__all__ = ["EntityRecognizer"]

_FILE = "tagger.model"


class EntityRecognizer:
    """The component that `nlp.add_pipe("structlat", config={"model": PATH})` adds.

    Args:
        model: The path of a tagger. A pipeline that is saved holds its own copy.
        overwrite: Whether to drop the entities of earlier components, which otherwise win overlaps.
    """

    def __init__(self, model: str | None = None, overwrite: bool = False) -> None:
        self._path, self._overwrite = model, overwrite
        self._tagger: Tagger | None = None
        _add_confidence_extension()

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        _add_confidence_extension()

    @property
    def tagger(self) -> "Tagger":
        """The `Tagger`. It is opened on first use, unless you set this to your own."""
        # `spacy.load` makes the component before it reads the copy, when the path may be long gone.
        if self._tagger is None:
            if self._path is None:
                raise StructlatError('give the component a tagger: config={"model": PATH}')
            self._tagger = _tagger_at(Path(self._path))
        return self._tagger

    @tagger.setter
    def tagger(self, tagger: "Tagger") -> None:
        self._tagger = tagger

    @property
    def labels(self) -> tuple[str, ...]:
        """The types of entity, once the tagger is open."""
        layers = self._tagger._model.layers if self._tagger else []
        tags = {tag for layer in layers for tag in layer.label_states.labels}
        return tuple(sorted({str(tag)[2:] for tag in tags - {"O"}}))

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int = 1000) -> Iterator[Doc]:
        """Yield the docs with their entities. An entity that cuts a spaCy token takes it whole."""
        for batch in batched(docs, batch_size):
            found = self.tagger.predict_spans([doc.text for doc in batch])
            for doc, spans in zip(batch, found, strict=True):
                earlier, entities = [] if self._overwrite else list(doc.ents), []
                taken = {token.i for entity in earlier for token in entity}
                # spaCy keeps one confidence for each place, so the surest span's is written last.
                for span in sorted(spans, key=lambda span: span.confidence or 0):
                    place = span.start, span.end, span.label
                    if entity := doc.char_span(*place, alignment_mode="expand"):
                        entity._.confidence = span.confidence
                        entities.append(entity)
                free = [e for e in entities[::-1] if taken.isdisjoint(range(e.start, e.end))]
                doc.ents = [*earlier, *filter_spans(free)]
                # These may overlap, as `ents` may not.
                doc.spans["structlat"] = sorted(entities, key=lambda e: (e.start, -e.end))
                yield doc

    def score(self, examples: Iterable[Example], **settings: object) -> dict[str, object]:
        """Return the figures that `nlp.evaluate` gives for spaCy's own `ner`, such as `ents_f`."""
        return get_ner_prf(examples)

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        """Write the tagger into this folder."""
        Path(path).mkdir(parents=True, exist_ok=True)
        self.tagger.save(Path(path, _FILE))

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        """Read what `to_disk` wrote."""
        self._tagger = _tagger_at(Path(path, _FILE))
        return self

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        """Return the bytes of the tagger's model file."""
        with tempfile.TemporaryDirectory() as folder:
            self.to_disk(folder)
            return Path(folder, _FILE).read_bytes()

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        """Read what `to_bytes` gave."""
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, _FILE).write_bytes(data)
            return self.from_disk(folder)


def _add_confidence_extension() -> None:
    """Every process that holds the component needs this, even if its workers do all the tagging."""
    if not Span.has_extension("confidence"):
        Span.set_extension("confidence", default=None)


def _tagger_at(path: Path) -> "Tagger":
    from structlat.tagging.estimator import Tagger

    if not isinstance(model := load(path), Tagger):
        raise StructlatError(f"{path} is a {model.task} model, and not a tagger")
    return model


@Language.factory(
    "structlat",
    default_config={"model": None, "overwrite": False},
    assigns=["doc.ents", "token.ent_iob", "token.ent_type"],
    default_score_weights={"ents_f": 1.0, "ents_p": 0.0, "ents_r": 0.0, "ents_per_type": None},
)
def make_component(
    nlp: Language, name: str, model: str | None, overwrite: bool
) -> EntityRecognizer:
    return EntityRecognizer(model, overwrite)
