"""The exceptions and the warning that structlat raises on purpose."""


class StructlatError(ValueError):
    """Something that the caller can put right. The message says what."""


class InputError(StructlatError):
    """A fault in a file, shown as `file:line: cause`."""

    def __init__(self, source: object, cause: str, line: int | None = None) -> None:
        super().__init__(source, cause, line)
        self.source, self.cause, self.line = str(source), cause, line

    def __str__(self) -> str:
        where = self.source if self.line is None else f"{self.source}:{self.line}"
        return f"{where}: {self.cause}"


class NotFittedError(StructlatError, AttributeError):
    """An estimator was used before `fit`."""


class StructlatWarning(UserWarning):
    """Part of the input could not be used as given."""
