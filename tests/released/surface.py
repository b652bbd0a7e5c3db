"""The public names and the commands of the structlat that is imported, as plain data."""

import dataclasses
import importlib
import inspect

import click

import structlat
from structlat.cli.main import cli


def parameters_of(function):
    return [
        {
            "name": parameter.name,
            "kind": parameter.kind.name,
            "default": None if parameter.default is parameter.empty else repr(parameter.default),
        }
        for parameter in inspect.signature(function).parameters.values()
    ]


def members_of(cls):
    """The public members that structlat defines, and not a base class from elsewhere."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("structlat")]
    names = {name for base in ours for name in vars(base)}
    if dataclasses.is_dataclass(cls):
        names |= {field.name for field in dataclasses.fields(cls)}
    return sorted(name for name in names if not name.startswith("_"))


def public_names():
    """For each dotted name, its parameters, or None if it is not called."""
    extras = [importlib.import_module(f"structlat.{name}") for name in ("nltk", "spacy", "torch")]
    found, modules = {}, [structlat, *extras]
    for module in modules:
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            is_plain_error = inspect.isclass(value) and not inspect.isfunction(value.__init__)
            found[path] = parameters_of(value) if callable(value) and not is_plain_error else None
            if inspect.ismodule(value):
                modules.append(value)
            for member in members_of(value) if inspect.isclass(value) else []:
                method = getattr(value, member, None)
                found[f"{path}.{member}"] = parameters_of(method) if callable(method) else None
    return found


def describe_option(option):
    facts = option.to_info_dict()
    is_switch = option.is_flag and not option.secondary_opts
    return {
        "takes_value": not option.is_flag,
        "multiple": option.multiple,
        "required": option.required,
        "default": None if is_switch else facts["default"],
        "choices": list(facts["type"].get("choices", [])),
    }


def commands(command=cli, path="structlat"):
    """For each command line, the number of its arguments, and its flags."""
    options = [p for p in command.params if isinstance(p, click.Option)]
    flags = {
        flag: describe_option(option)
        for option in options
        for flag in [*option.opts, *option.secondary_opts]
    }
    found = {path: {"arguments": len(command.params) - len(options), "flags": flags}}
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            found |= commands(command.get_command(context, name), f"{path} {name}")
    return found
