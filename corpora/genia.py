"""GENIA: nested entities in biomedical abstracts, by Kim et al. (2003).

The small "dev" part serves to train on. Its terms are the GENIA project's, so it is not fetched.
"""

import structlat
from corpora import MissingCorpus, data_home


def documents(split: str) -> list[structlat.Document]:
    """`split` is "dev" or "test", as github.com/yhcc/CNN_Nested_NER divides the corpus."""
    if not (path := data_home() / "genia" / f"{split}.jsonl").exists():
        raise MissingCorpus(
            f"Save GENIA's {split} part as {path}, with a record of `text` and `spans` for each "
            "sentence, and spaces between its tokens."
        )
    return structlat.read_spans(path)
