import io
import re
import urllib.request
import zipfile

import pytest

from corpora import MissingCorpus, an4, sigmorphon2020


@pytest.fixture
def serve(monkeypatch, tmp_path):
    """Answers every download with these bytes, and lists the addresses."""

    def serve(content):
        asked = []
        monkeypatch.setenv("STRUCTLAT_DATA", str(tmp_path))
        monkeypatch.setattr(
            urllib.request, "urlopen", lambda url, **_: asked.append(url) or io.BytesIO(content)
        )
        return asked

    return serve


def test_an4_is_pinned_and_checked(corpora, serve, tmp_path):
    def archive(left_out):
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as file:
            for path in (corpora / "an4").rglob("*.*"):
                if left_out not in path.name:
                    file.write(path, f"an4-top/{path.relative_to(corpora / 'an4')}")
        return packed.getvalue()

    asked = serve(archive(left_out="an251-fash-b"))
    with pytest.raises(MissingCorpus, match="checksum"):
        an4.folder()
    assert re.search("/[0-9a-f]{40}.zip", asked[0]) and not list(tmp_path.iterdir())
    serve(archive(left_out="nothing"))
    assert an4.lexicon().exists()


def test_sigmorphon_is_checked(corpora, serve, tmp_path):
    serve(b"a\tb\n")
    with pytest.raises(MissingCorpus, match="checksum"):
        sigmorphon2020.files("fre")
    assert not list(tmp_path.rglob("*.tsv*"))
    serve((corpora / "sigmorphon2020/train/fre_train.tsv").read_bytes())
    with pytest.raises(MissingCorpus, match="fre_dev"):
        sigmorphon2020.files("fre")
    assert [path.name for path in tmp_path.rglob("*.tsv*")] == ["fre_train.tsv"]
