"""Wikipedia's homographs, as the annotators of Gorman, Mazovetskiy and Nikolaev (2018) read them.

Apache 2.0. The publisher has a file for each homograph, which are joined here.
"""

import csv
import io
import zipfile
from typing import NamedTuple

from corpora import data_home
from corpora.download import download

_SOURCE = "https://github.com/google-research-datasets/WikipediaHomographData/archive/master.zip"


class Example(NamedTuple):
    sentence: str
    start: int  # of the homograph, in characters
    end: int
    reading: str  # such as "abstract_vrb"


def rows(name: str) -> list[dict[str, str]]:
    """`name` is "train", "eval" or "wordids"."""
    if not (path := data_home() / "homographs" / f"{name}.tsv").exists():
        archive = zipfile.ZipFile(io.BytesIO(download(_SOURCE, path)))
        members = sorted(
            n for n in archive.namelist() if f"/data/{name}" in n and n.endswith(".tsv")
        )
        tables = [archive.read(member).decode().splitlines() for member in members]
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = [tables[0][0], *(line for table in tables for line in table[1:]), ""]
        path.write_text("\n".join(lines), "utf-8")
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def examples(split: str) -> list[Example]:
    found = []
    for row in rows(split):
        data = row["sentence"].encode()  # the offsets count bytes
        start, end = (len(data[: int(row[edge])].decode()) for edge in ("start", "end"))
        found.append(Example(row["sentence"], start, end, row["wordid"]))
    return found
