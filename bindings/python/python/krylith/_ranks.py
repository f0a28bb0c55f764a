"""One rank's exception, as every rank raises it."""

import sys
from contextlib import suppress
from operator import attrgetter


def shared_exception(
    rank: int, classes: list[tuple[str, str]], text: str, own: BaseException | None, is_here: bool
) -> BaseException:
    """`classes` are the module and name of its class and of each base. `own` is what this rank has raised, if any."""
    # NumPy has a MemoryError of its own.
    is_built_in = type(own).__module__ == "builtins" or isinstance(own, MemoryError)
    if is_here and own is not None and not is_built_in:
        # A program's own exception may carry more than a text.
        own.add_note(f"raised on rank {rank}")
        return own
    shared = _rebuilt(rank, classes, text)
    shared.__cause__ = own
    return shared


def _rebuilt(rank: int, classes: list[tuple[str, str]], text: str) -> BaseException:
    """Of the same class if possible, so that all ranks take the same `except`."""
    first_name = classes[0][1].rpartition(".")[2]
    for position, (module, name) in enumerate(classes):
        cause = text if text and position == 0 else f"{first_name}: {text}".removesuffix(": ")
        # The class may be local to a function, or need other arguments.
        with suppress(Exception):
            error = attrgetter(name)(sys.modules[module])(f"rank {rank}: {cause}")
            if isinstance(error, BaseException):
                return error
    return RuntimeError(f"rank {rank}: {text}")
