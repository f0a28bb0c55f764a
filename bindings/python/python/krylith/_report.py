"""What a solve tells its caller."""

from dataclasses import dataclass, field
from typing import Any, Literal

from ._arrays import Floats


@dataclass(slots=True)
class Report:
    """The account of one solve. The choices are those that it ended with, and never ``"auto"``."""

    status: Literal["converged", "iteration-limit", "stalled", "breakdown"]
    converged: bool
    iterations: float
    """In steps of 0.5 for BiCGStab."""
    reduction: float
    """‖b − Ax‖ / ‖b‖, recomputed from the caller's matrix and wells."""
    equilibrated_reduction: float
    """The same with each row divided by its largest entry."""
    convergence_rate: float
    backend: str
    device: str
    method: str
    preconditioner: str
    ordering: str
    precision: str
    fallbacks: list[str]
    """Why it did not end as it began, one line for each change."""
    adjustments: list[str]
    """Every other change of course, such as a new plan."""
    device_bytes: int
    kernel_cycles: int
    ms: dict[str, float]
    """The milliseconds of each phase."""
    history: list[tuple[float, float]] = field(repr=False)
    """The iterations so far and the method's own estimate of the reduction."""


class ConvergenceError(RuntimeError):
    """The tolerance was not met. `x` is the best finite iterate, and `report` says why it is the last."""

    def __init__(self, x: Floats, report: Report) -> None:
        super().__init__(
            f"not converged: {report.status} after {report.iterations:g} iterations, "
            f"at a reduction of {report.reduction:.3e} ({report.equilibrated_reduction:.3e} with equilibrated rows)"
        )
        self.x = x
        self.report = report

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.x, self.report)
