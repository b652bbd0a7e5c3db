"""Griffe extensions that adapt the docstrings for the API reference."""

import re

import griffe


def find_argument_sections(cls):
    sections = cls.docstring.parsed if cls.docstring else []
    return [s for s in sections if isinstance(s, griffe.DocstringSectionParameters)]


def is_estimator(cls):
    return any(base.name == "TrainingOptions" for base in cls.mro())


class SingularExample(griffe.Extension):
    """Google's style allows the heading "Example", but Griffe finds code only under "Examples"."""

    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = obj.docstring.value.replace("\nExample:\n", "\nExamples:\n")


class LinkedPages(griffe.Extension):
    """Make each "docs/PAGE.md" a link."""

    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = re.sub(
                r"docs/([\w/]+\.md)", r"[docs/\1](../\1)", obj.docstring.value
            )


class UnpackedKeywords(griffe.Extension):
    """Spell out `**options: Unpack[Options]`, so that "Args" may describe each of the options."""

    def on_function(self, *, func, **_):
        text = func.docstring.value if func.docstring else ""
        for keywords in list(func.parameters):
            if str(keywords.annotation).startswith("Unpack[") and f"**{keywords.name}" not in text:
                del func.parameters[keywords.name]
                options = func.modules_collection[keywords.annotation.slice.canonical_path]
                for name, option in options.attributes.items():
                    kind = griffe.ParameterKind.keyword_only
                    func.parameters[name] = griffe.Parameter(
                        name, annotation=option.annotation, kind=kind, default="..."
                    )


class HiddenSpecialMethods(griffe.Extension):
    """Leave out methods such as `__getstate__`, which users do not call."""

    def on_function(self, *, func, **_):
        if func.is_special and func.name not in ("__init__", "__call__"):
            func.public = False


class InheritedOptions(griffe.Extension):
    """Add to an estimator's own options those that its base classes describe."""

    def on_class(self, *, cls, **_):
        if not is_estimator(cls) or not (own := find_argument_sections(cls)):
            return
        described = {}
        for owner in [cls, *cls.mro()]:
            for section in find_argument_sections(owner):
                for option in section.value:
                    described.setdefault(option.name, option)
        own[0].value = list(described.values())
