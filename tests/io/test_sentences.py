from hypothesis import given
from hypothesis import strategies as st

from structlat.io.tags.sentences import Sentences, TokenColumns

CELLS = st.text("aé字\0 ", max_size=3)


@given(st.lists(st.lists(st.tuples(CELLS, CELLS), max_size=3), max_size=5), st.data())
def test_sentences_held_as_arrays_behave_as_their_list(sentences, data):
    listed = Sentences.of(sentences)
    halves = listed.tokens[:2], listed.tokens[2:]
    cells = TokenColumns.concatenate([TokenColumns.of(half, 2) for half in halves])
    packed = Sentences(cells, listed.spans)
    start, stop = sorted(data.draw(st.integers(0, len(sentences))) for _ in range(2))
    assert list(packed) == [packed[i] for i in range(len(packed))] == sentences
    assert list(packed[start:stop]) == sentences[start:stop]
