"""Mapping phones to a smaller set before scoring."""

import os
from collections.abc import Mapping, Sequence

from structlat.errors import InputError, StructlatError
from structlat.io.text import PathLike, name_of, read_lines

PhoneMap = PathLike | Mapping[str, str]


def _pairs(text: str) -> dict[str, str]:
    return dict(pair.split(":") for pair in text.split())


# Lee and Hon (1989). An empty target deletes.
_TO_48 = _pairs(
    "ax-h:ax axr:er bcl:vcl dcl:vcl gcl:vcl em:m eng:ng h#:sil hv:hh kcl:cl pcl:cl tcl:cl nx:n "
    "pau:sil q: ux:uw"
)
_48_TO_39 = _pairs("ao:aa ax:ah cl:sil vcl:sil epi:sil el:l en:n ix:ih zh:sh")
BUILT_IN = {
    "timit48": _TO_48,
    "timit39": _48_TO_39 | {phone: _48_TO_39.get(to, to) for phone, to in _TO_48.items()},
}


def read_phone_map(fold: PhoneMap) -> Mapping[str, str]:
    """Return a built-in map, a dict, or a file's lines `phone target`. No target deletes."""
    if isinstance(fold, Mapping):
        return fold
    if isinstance(fold, str) and fold in BUILT_IN:
        return BUILT_IN[fold]
    if not os.path.exists(fold):
        raise StructlatError(f"{fold}: no such file, and not one of {', '.join(BUILT_IN)}")
    found = {}
    for number, line in read_lines(fold):
        if len(cells := line.split()) > 2:
            cause = f"expected a phone and its target, but found {len(cells)} columns"
            raise InputError(name_of(fold), cause, number)
        if cells:
            found[cells[0]] = "".join(cells[1:])
    return found


def fold_phones(tokens: Sequence[str], fold: PhoneMap) -> list[str]:
    """Map phones to a smaller set, and then merge runs of `sil`.

    Args:
        tokens: The phones of one utterance.
        fold: "timit48" or "timit39" (Lee and Hon, 1989); a dict from a phone to its target; or a
            file of lines `phone target`. An empty target deletes. Other phones are kept.

    Returns:
        The mapped phones.

    Example:
        >>> fold_phones(["h#", "q", "ix"], "timit39")
        ['sil', 'ih']
    """
    mapping = read_phone_map(fold)
    kept = [target for token in tokens if (target := mapping.get(token, token))]
    return [t for i, t in enumerate(kept) if t != "sil" or not i or kept[i - 1] != "sil"]
