"""Prints the correct digits of least-squares fits on NIST's datasets: nist.py FOLDER [OCA]"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import Oca
from sklearn.linear_model import LinearRegression

DEGREES = {"Norris": 1, "Pontius": 2, "NoInt1": 1, "Filip": 10, "Longley": 1, "Wampler1": 5, "Wampler4": 5}


def digits(oca: Oca, file: Path) -> list[float]:
    lines, has_intercept = file.read_text().splitlines(), file.stem != "NoInt1"
    fields = [line.split() for line in lines[:60]]
    certified = np.array([float(row[1]) for row in fields if len(row) == 3 and row[0].startswith("B")])
    (oca.folder / "d.txt").write_text("\n".join(lines[60:]))
    settings = f"method = 'closed-form'\nintercept = {str(has_intercept).lower()}"
    dataset = f"path = 'd.txt'\ntarget = 'c1'\ndegree = {DEGREES[file.stem]}"
    (oca.folder / "e.toml").write_text(f"{settings}\n[dataset.d]\n{dataset}")
    oca.call("run", "e.toml", "--out", "out")
    oca.call("data", "e.toml", "d", "--to", "d.parquet")
    table = pl.read_parquet(oca.folder / "d.parquet").to_numpy()
    x, y, first = table[:, :-1], table[:, -1], 0 if has_intercept else 1
    model = LinearRegression(fit_intercept=has_intercept).fit(x, y)
    fits = [
        pl.read_parquet(oca.folder / "out" / "runs.parquet")["parameters"][0].to_numpy(),
        np.linalg.lstsq(np.column_stack([np.ones(len(y)), x])[:, first:], y)[0],
        np.append(model.intercept_, model.coef_)[first:],
    ]
    return [abs(float(np.log10(np.clip(np.abs(fit / certified - 1).max(), 1e-15, 1)))) for fit in fits]


def main(folder: str, binary: str = "target/release/oca") -> None:
    print("| dataset | oca | NumPy `lstsq` | scikit-learn |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in DEGREES:
            counts = digits(Oca(Path(binary).resolve(), Path(scratch)), Path(folder, f"{name}.dat"))
            print(f"| {name} | {' | '.join(f'{count:.1f}' for count in counts)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
