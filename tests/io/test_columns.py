import pytest

import structlat
from structlat import InputError
from tests import samples

X, Y = samples.tagged(120)


def test_column_files(tmp_path):
    def read(text):
        (tmp_path / "data").write_text(text, "utf-8")
        return structlat.read_columns(tmp_path / "data")

    for gap in " \t,;":
        assert read(samples.columns_text(X, Y, gap).replace("\n\n", f"\n{gap}{gap}\n\n")) == (X, Y)
    assert read("-DOCSTART- O\n\n# #\n: _\n} :") == ([["#", ":", "}"]], [["#", "_", ":"]])
    assert read('"a b"\t"O"\n""""\t"e\u0301"\n') == ([["a b", '"']], [["O", "é"]])
    assert read('"\t"\n') == ([['"']], [['"']])
    assert read("10 000\tB-NUM\n#\tO\n") == ([["10 000", "#"]], [["B-NUM", "O"]])
    with pytest.raises(InputError, match="data:3: expected 3 columns.* found 2"):
        read("a X O\nb Y O\nc O\n")
