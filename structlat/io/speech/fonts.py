"""Fonts for drawing users' labels, which may be in any script."""

import functools
from collections.abc import Iterable

from structlat.errors import warn
from structlat.extras import optional


def families_for(labels: Iterable[str]) -> tuple[list[str], set[str]]:
    """Return the font families that draw the labels, and the characters that no font has."""
    fonts = optional("matplotlib.font_manager", "plot")
    default = fonts.findfont(fonts.FontProperties())
    missing = {c for label in labels for c in label if ord(c) not in _code_points(default)}
    families = list(fonts.FontProperties().get_family())
    for font in fonts.fontManager.ttflist:
        if not missing:
            break
        if font.name.startswith("Last Resort"):  # it has a box for everything
            continue
        if drawn := {c for c in missing if ord(c) in _code_points(font.fname)}:
            families.append(font.name)
            missing -= drawn
    if missing:
        warn(f"no installed font has {''.join(sorted(missing))!r:.60}, so code points are drawn")
    return families, missing


@functools.cache
def _code_points(font_file: str) -> frozenset[int]:
    try:
        return frozenset(
            optional("matplotlib.font_manager", "plot").get_font(font_file).get_charmap()
        )
    except (OSError, RuntimeError):  # matplotlib's list may name a font that has gone
        return frozenset()
