"""Who spoke each scored utterance."""

import re
from collections.abc import Sequence

from structlat.errors import InputError, StructlatError, note, option
from structlat.io.scoring.scored_files import Utterances
from structlat.io.text import fields_of, name_of, read_lines


def speakers_of(
    ids: Sequence[str], files: Utterances, utt2spk: str | None, encoding: str | None
) -> list[str]:
    """Return each id's speaker: from `utt2spk`, from the files, or from the id as in sclite."""
    if utt2spk is not None:
        listed = _read_utt2spk(utt2spk, encoding)
        if missing := [key for key in ids if key not in listed]:
            raise InputError(name_of(utt2spk), f"has no speaker for {missing[0]!r}")
        return [listed[key] for key in ids]
    if files.speakers:
        return [files.speakers[key] for key in ids]
    if files.format not in ("trn", "kaldi", "ctm"):
        raise StructlatError(
            f"files read as {files.format} name no speakers: pass {option('utt2spk')}"
        )
    note(f"Took each id up to its first - or _ as the speaker; {option('utt2spk')} names them.")
    return [re.split("-" if "-" in key else "_", key)[0] for key in ids]


def _read_utt2spk(path: str, encoding: str | None) -> dict[str, str]:
    speakers: dict[str, str] = {}
    for number, line in read_lines(path, encoding):
        if cells := fields_of(line):
            if len(cells) != 2:
                raise InputError(name_of(path), "expected an id and a speaker", number)
            if speakers.setdefault(cells[0], cells[1]) != cells[1]:
                raise InputError(name_of(path), f"a second speaker for {cells[0]!r}", number)
    return speakers
