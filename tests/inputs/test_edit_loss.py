"""Edit distance from a reference that repeats a label."""

import numpy as np
import pytest

from structlat import StructlatError, decode


def test_a_perfect_path_has_no_edits_from_a_reference_with_repeats():
    tags = [0, 0, 1, 1, 2, 2]
    arguments = [9 * np.eye(3)[[2]], 9 * np.eye(3)[tags]], None, [[2], tags], "edit"
    with pytest.raises(StructlatError, match="sequence 1 repeats the label 0.*merge=False"):
        decode.loss_augmented(*arguments)
    for merge in (False, True):
        assert [found.loss for found in decode.loss_augmented(*arguments, merge=merge)] == [0, 0]
