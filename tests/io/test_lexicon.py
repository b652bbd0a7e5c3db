import gzip

import pytest

from structlat import InputError, StructlatWarning, read_lexicon

CLEAN = "cat\tK AE T\nread\tR IY D\nread\tR EH D\ncafé\tK AE F EY\n"
EXPECTED = {
    "cat": [["K", "AE", "T"]],
    "read": [["R", "IY", "D"], ["R", "EH", "D"]],
    "café": [["K", "AE", "F", "EY"]],
}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "lex").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_lexicon(tmp_path / "lex", **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        gzip.compress(CLEAN.encode(), mtime=0),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \t\n\n").rstrip(),
        CLEAN.replace("\t", ",") + ",\n",
        CLEAN.replace("\t", ";"),
        CLEAN.replace(" ", "\t"),
        "".join(f'"{line}"\n'.replace("\t", '","') for line in CLEAN.splitlines()),
        ";;; notes\n# more notes\ncat  K AE T # an animal\n"
        "read R IY D\nread(2) R EH D\ncafé K AE F EY",
    ],
)
def test_ordinary_files_read_as_the_clean_one(read, content):
    assert read(content) == EXPECTED


@pytest.mark.parametrize("top", ["word,pronunciation\n", "My lexicon,\nWort,Aussprache\n"])
def test_headers_and_titles(read, top):
    with pytest.warns(StructlatWarning, match="title or header"):
        assert read(top + CLEAN.replace("\t", ",")) == EXPECTED


@pytest.mark.parametrize("gap", ["\t", " "])
def test_data_is_not_taken_for_syntax(read, gap):
    entries = {
        "#": ["HH", "AE", "SH"],
        "#hash": ["HH", "AE", "SH"],
        ":": ["_", "#", "}"],
        ";": ["AE"],
    }
    text = "".join(f"{word}{gap}{' '.join(phones)}\n" for word, phones in entries.items())
    assert read(text) == {word: [phones] for word, phones in entries.items()}


def test_a_word_with_a_space(read):
    assert read("ai cập\ta j k\n") == {"ai cập": [["a", "j", "k"]]}


def test_probabilities_are_declared_not_guessed(read):
    text = CLEAN.replace("\t", "\t0.5\t")
    with pytest.raises(InputError, match="lex:1: .*probabilities=True"):
        read(text)
    assert (
        read(text, probabilities=True)
        == read(text.replace("\t", " "), probabilities=True)
        == EXPECTED
    )
    assert read("a 1 2\n", probabilities=False) == {"a": [["1", "2"]]}


def test_latin_1(read):
    with pytest.raises(InputError, match="lex:4: .*encoding='latin-1'"):
        read(CLEAN.encode("latin-1"))
    assert read(CLEAN.encode("latin-1"), encoding="latin-1") == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no entries"),
        (CLEAN + "dog\n", "lex:5: 'dog' has no phones"),
        (CLEAN + "dog\tD AO G\tnoun\n", "lex:5: expected 2 columns.* found 3"),
        (b"PK\3\4\0\0", "not plain text"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "damaged gzip"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)
