import numpy as np
from benchopt import BaseDataset
from numpy.typing import NDArray


class Dataset(BaseDataset):  # type: ignore[misc]
    name = "line"
    parameters = {"rows": [500, 500_000]}

    def get_data(self) -> dict[str, NDArray[np.float64]]:
        rng, rows = np.random.default_rng(0), int(self.rows)
        x = rng.uniform(0, 100, rows)
        return {"x": x, "y": 2 * x + 17 + 5 * rng.standard_normal(rows)}
