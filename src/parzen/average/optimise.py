"""L-BFGS on a budget of evaluations, which is what keeps fitting linear in the rows."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy.optimize import Bounds, minimize

from parzen.engine import Floats


class _BudgetSpentError(Exception):
    pass


def minimise(
    objective: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    evaluations: int,
    steps: Floats,
    lower: Floats | float = -np.inf,
    upper: Floats | float = np.inf,
    tolerance: float = 1e-4,
) -> tuple[float, Floats]:
    """The least loss that was evaluated, and where. `steps` is each parameter's natural step; zero holds it fixed."""
    free = steps > 0
    best_loss = np.inf
    best = start
    spent = 0

    def in_steps(moves: Floats) -> tuple[float, Floats]:
        nonlocal best_loss, best, spent
        point = start.copy()
        point[free] += moves * steps[free]
        loss, gradient = objective(point)
        spent += 1
        if loss < best_loss:
            best_loss, best = loss, point
        if spent >= evaluations:  # SciPy's own limit lets a line search run on
            raise _BudgetSpentError
        return loss, gradient[free] * steps[free]

    if free.any():
        bounds = Bounds((lower - start)[free] / steps[free], (upper - start)[free] / steps[free])
        options = {"ftol": tolerance, "gtol": 1e-6}
        with suppress(_BudgetSpentError):
            minimize(in_steps, np.zeros(free.sum()), jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return best_loss, best
