"""Every call and every command line that the release accepted is still accepted."""

import json
from pathlib import Path

import pytest

from tests.released import surface

NAMES, COMMANDS = (
    json.loads(Path(__file__).with_name(name).read_text())
    for name in ("names.json", "commands.json")
)


@pytest.fixture(scope="module")
def names():
    return surface.public_names()


@pytest.fixture(scope="module")
def commands():
    return surface.commands()


def positional(parameters):
    return [p["name"] for p in parameters if p["kind"] == "POSITIONAL_OR_KEYWORD"]


@pytest.mark.parametrize("name", NAMES)
def test_a_released_name_takes_its_released_arguments(name, names):
    assert name in names
    if NAMES[name] is None:
        return
    released, current = NAMES[name], {p["name"]: p for p in names[name]}
    assert positional(names[name])[: len(positional(released))] == positional(released)
    for parameter in released:
        now = current.pop(parameter["name"])
        assert now["kind"] == parameter["kind"]
        assert parameter["default"] in (None, now["default"])
    assert all(p["default"] or p["kind"].startswith("VAR") for p in current.values())


@pytest.mark.parametrize("line", COMMANDS)
def test_a_released_command_takes_its_released_flags(line, commands):
    released, current = COMMANDS[line], dict(commands[line]["flags"])
    assert commands[line]["arguments"] == released["arguments"]
    for flag, option in released["flags"].items():
        now = current.pop(flag)
        assert set(now["choices"]) >= set(option["choices"]) or not now["choices"], flag
        assert now | {"choices": option["choices"]} == option, flag
    assert not any(option["required"] for option in current.values())
