from collections.abc import Callable, Mapping
from typing import Any, Self, final

from ._arrays import Floats, Integers
from ._solver import Step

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
        part_of: int | None,
    ) -> Self: ...

@final
class Solver:
    def __new__(cls, options: Callable[[], Mapping[str, object]], comm: object) -> Self: ...
    def solve(self, step: Callable[[], Step]) -> tuple[Floats, dict[str, Any], list[tuple[float, float]]]: ...
    def precondition(self, r: Floats, z: Floats) -> None: ...
    def statistics(self) -> dict[str, Any]: ...

def devices() -> list[dict[str, Any]]: ...
