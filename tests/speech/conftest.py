import pytest

from structlat import Aligner, Recognizer
from tests import samples
from tests.released.runs import as_words

TRAIN, TEST = samples.recordings(24), samples.recordings(8, seed=1)
SMALL = {"random_features": 60, "epochs": 1}


@pytest.fixture(scope="session")
def recognizer():
    return Recognizer(**SMALL).fit(TRAIN)


@pytest.fixture(scope="session")
def word_recognizer():
    return Recognizer(lexicon=samples.WORDS, **SMALL).fit(as_words(TRAIN, 0))


@pytest.fixture(scope="session")
def aligner():
    return Aligner(lexicon=samples.WORDS, random_features=60, epochs=2, networks=False).fit(TRAIN)


@pytest.fixture(scope="session")
def word_aligner():
    return Aligner(lexicon=samples.WORDS).fit(as_words(TRAIN, 0))
