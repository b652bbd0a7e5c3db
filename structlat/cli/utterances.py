"""What `structlat check` shows of one file of utterances."""

from collections import Counter

from structlat.cli.understood import EXAMPLES, Understood
from structlat.errors import InputError
from structlat.io.scoring.scored_files import UtteranceOptions, match_utterances
from structlat.io.scoring.utterance_formats import MEANINGS
from structlat.io.text import name_of


def check(
    data: str,
    *,
    format: str | None = None,
    encoding: str | None = None,
    sentence_marks: bool = False,
    ref_key: str | None = None,
) -> Understood:
    """Read the file as `score` would read a reference."""
    files = match_utterances(
        [data], [], UtteranceOptions(format, encoding, sentence_marks, ref_key)
    )
    words, examples, utterances = Counter[str](), list[str](), 0
    for key, [[text, *_]] in files.rows:
        utterances += 1
        words.update(text.split())
        if len(examples) < EXAMPLES:
            examples.append(f"{key}: {text if len(text) <= 80 else text[:79] + '…'}")
    if not words:
        raise InputError(name_of(data), "there are no words to score")
    counts: dict[str, int | float] = {"utterances": utterances, "words": words.total()}
    if files.speakers:
        counts["speakers"] = len(set(files.speakers.values()))
    return Understood(f"{files.format} ({MEANINGS[files.format]})", counts, words, examples)
