"""Real misspellings with their corrections, from the dictionary of codespell's contributors.

The dictionary derives from English Wikipedia, and is under CC BY-SA 3.0. The `codespell` package
supplies the file. Its code is under the GPL and is never imported.

Only entries of the letters a-z that have one correction are kept. The test set is those whose
correction has a CRC-32 that is divisible by 5, so that no test word is a training word.
"""

import random
import re
import zlib

from corpora import package_file


def splits() -> dict[str, list[tuple[str, str]]]:
    """The train and test pairs (misspelling, word), each in a fixed random order."""
    text = package_file("codespell", "codespell_lib/data/dictionary.txt").read_text("utf-8")
    pairs = re.findall(r"^([a-z]+)->([a-z]+)$", text, re.MULTILINE)
    random.Random(0).shuffle(pairs)
    parts: dict[str, list[tuple[str, str]]] = {"train": [], "test": []}
    for typo, word in pairs:
        parts["train" if zlib.crc32(word.encode()) % 5 else "test"].append((typo, word))
    return parts
