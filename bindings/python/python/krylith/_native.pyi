from collections.abc import Callable, Mapping
from typing import Any, Self, final

from ._arrays import Floats, Integers, System

__all__ = ["MAX_BLOCK_SIZE", "VERSION", "DeviceError", "Solver", "Well", "devices"]

VERSION: str
MAX_BLOCK_SIZE: int

class DeviceError(RuntimeError): ...

@final
class Well:
    def __new__(
        cls,
        cells: Integers,
        b: Floats,
        c: Floats,
        d: Floats,
        inverted: bool,
        segmented: tuple[int, tuple[Integers, Integers, Integers]] | None,
    ) -> Self: ...

@final
class Solver:
    def __new__(cls, options: Mapping[str, object]) -> Self: ...
    def solve(
        self,
        options: Mapping[str, object],
        arrays: System,
        x: Floats,
        from_guess: bool,
        keep_preconditioner: bool,
        callbacks: tuple[Callable[[float], object] | None, Callable[[bytearray], object] | None],
    ) -> tuple[dict[str, Any], list[tuple[float, float]]]: ...
    def precondition(self, r: Floats, z: Floats) -> None: ...
    def statistics(self) -> dict[str, Any]: ...

def devices() -> list[dict[str, Any]]: ...
