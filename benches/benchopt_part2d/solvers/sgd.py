from collections.abc import Callable

import numpy as np
from benchopt import BaseSolver
from benchopt.stopping_criterion import NoCriterion
from numpy.typing import NDArray


class Solver(BaseSolver):  # type: ignore[misc]
    name = "sgd"
    stopping_criterion = NoCriterion(strategy="callback")

    def set_objective(self, x: NDArray[np.float64], y: NDArray[np.float64]) -> None:
        self.x, self.y = x, y

    def get_next(self, iteration: int) -> int:
        return iteration + 1000

    def run(self, goes_on: Callable[[], bool]) -> None:
        rng, self.a, self.b = np.random.default_rng(0), 1.0, 1.0
        while goes_on():
            picked = rng.integers(0, len(self.x), 500)
            batch = self.x[picked]
            residual = self.a + self.b * batch - self.y[picked]
            self.a -= 5e-4 * float(residual.sum()) / 500
            self.b -= 5e-4 * float(residual @ batch) / 500

    def get_result(self) -> dict[str, tuple[float, float]]:
        return {"point": (self.a, self.b)}
