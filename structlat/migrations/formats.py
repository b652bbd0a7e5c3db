"""Bringing the contents of a model file of formats 1 to 6 up to the format that is written.

Each of those formats only added keys to the one before, so one step serves for them all.
"""

from structlat.io.models.model_file import FORMAT, Contents
from structlat.migrations.speech_formats import upgrade_speech
from structlat.migrations.tagger_formats import upgrade_tagger


def upgrade(contents: Contents) -> Contents:
    """Change the contents in place, and return them."""
    if contents.header["format"] == FORMAT:
        return contents
    contents.header.setdefault("interrupted", False)
    contents.header.setdefault("certificate", None)
    _UPGRADES[contents.header["task"]](contents)
    return contents


def _upgrade_g2p(contents: Contents) -> None:
    contents.header.setdefault("calibration", None)
    contents.header.setdefault("rescorer", None)


_UPGRADES = {
    "aligner": upgrade_speech,
    "custom": lambda contents: None,
    "g2p": _upgrade_g2p,
    "speech": upgrade_speech,
    "tag": upgrade_tagger,
}
