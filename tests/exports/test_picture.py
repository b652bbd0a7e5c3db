import numpy as np
import pytest

from structlat import InputError
from tests.exports.scripts import scripted


@pytest.mark.parametrize("values", [2, 13, 39])
def test_frames_of_any_width_are_drawn_and_are_not_taken_for_channels(values, tmp_path):
    alignment = scripted("One.", duration=1.5, source=np.ones((150, values)))
    alignment.plot(tmp_path / "talk.png")
    assert (tmp_path / "talk.png").read_bytes().startswith(b"\x89PNG")
    for write in (alignment.write_page, alignment.write_clips):
        with pytest.raises(InputError, match="is frames"):
            write(tmp_path / "out")
