"""`experiments/part2d.toml` as a Benchopt benchmark."""

import numpy as np
from benchopt import BaseObjective
from numpy.typing import NDArray


class Objective(BaseObjective):  # type: ignore[misc]
    name = "line"

    def set_data(self, x: NDArray[np.float64], y: NDArray[np.float64]) -> None:
        self.x, self.y = x, y

    def get_objective(self) -> dict[str, NDArray[np.float64]]:
        return {"x": self.x, "y": self.y}

    def evaluate_result(self, point: tuple[float, float]) -> float:
        return float(np.mean((point[0] + point[1] * self.x - self.y) ** 2) / 2)
