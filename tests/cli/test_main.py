import pytest

from tests.conftest import FIXTURES, cli


@pytest.mark.parametrize(
    "arguments",
    [["--help"], ["score", "README.md", "README.md"], ["info", FIXTURES / "format1-tag.model"]],
)
def test_light_commands_do_not_import_numba(arguments):
    imported = cli(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "click" in imported and "numba" not in imported
