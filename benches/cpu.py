"""oca's CPU backend beside NumPy, Numba, JAX, scikit-learn, polars and Benchopt, on all cores and in f64."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cpu_peers as peers
import jax.numpy as jnp
import jax_peers
import numpy as np
import polars as pl
from harness import Array, Oca, Race, Solve, line, line_loss, main, timed
from scipy.sparse import random_array
from sklearn.datasets import dump_svmlight_file
from sklearn.linear_model import LogisticRegression, SGDClassifier

DESCENT = "method = 'gd'\nstart = [15, 1]\n"


def plain_read(count: int, passes: int) -> dict[str, Solve]:
    """Reading as many values as the workload does, with the machine's bandwidth in its name."""
    values = np.ones(count)
    solve = timed(lambda: peers.plain_read(values, passes))
    seconds = min(solve()[0] for _ in range(3))
    return {f"plain read (up to {values.nbytes * passes / seconds / 1e9:.0f} GB/s)": solve}


def line_data(oca: Oca, size: float) -> tuple[str, Array, Array]:
    generate = line(int(500_000 * size))
    x, y = oca.data(generate)
    return generate, x.ravel(), y


def table(rows: int, features: int, more: str = "noise = 1") -> str:
    return f"{{ rows = {rows}, columns = {features}, {more} }}"


def gd(oca: Oca, size: float) -> Iterator[Race]:
    generate, x, y = line_data(oca, size)
    xj, yj, loss = jnp.asarray(x), jnp.asarray(y), line_loss(x, y)
    solves = {
        "NumPy": timed(lambda: peers.numpy_line(x, y, 5e-4, 1000), loss),
        "JAX": timed(lambda: jax_peers.line(xj, yj, 5e-4, 1000).block_until_ready(), loss),
        "Numba": timed(lambda: peers.numba_line(x, y, 5e-4, 1000), loss),
    }
    own = oca.solve(generate, DESCENT + "step_size = 5e-4\nstop.iterations = 1000")
    yield Race("gd", own, solves | plain_read(2 * len(x), 1000))


def sgd(oca: Oca, size: float) -> Iterator[Race]:
    generate, x, y = line_data(oca, size)
    xj, yj, loss = jnp.asarray(x), jnp.asarray(y), line_loss(x, y)
    solves = {
        "NumPy": timed(lambda: peers.numpy_sgd(x, y, 30_000), loss),
        "JAX": timed(lambda: jax_peers.sgd(xj, yj, 5e-4, 30_000).block_until_ready(), loss),
        "Numba": timed(lambda: peers.numba_sgd(x, y, 30_000), loss),
    }
    settings = "method = 'sgd'\nstart = [1, 1]\nstep_size = 5e-4\nbatch = 500\nstop.iterations = 30_000"
    # Each draws other batches, and the last few decide the loss.
    yield Race("sgd", oca.solve(generate, settings), solves, rtol=0.1)


def sweep(oca: Oca, size: float) -> Iterator[Race]:
    generate, x, y = line_data(oca, size)
    xj, yj, loss, steps = jnp.asarray(x), jnp.asarray(y), line_loss(x, y), np.geomspace(1e-5, 5e-4, 64)
    solves = {
        "NumPy": timed(lambda: [peers.numpy_line(x, y, step, 100) for step in steps], loss),
        "JAX": timed(lambda: jax_peers.sweep(xj, yj, steps, 100).block_until_ready(), loss),
        "Numba": timed(lambda: [peers.numba_line(x, y, step, 100) for step in steps], loss),
    }
    settings = DESCENT + "sweep.step_size = { log = [1e-5, 5e-4], count = 64 }\nstop.iterations = 100"
    yield Race("sweep", oca.solve(generate, settings), solves)


def wide(oca: Oca, size: float) -> Iterator[Race]:
    generate = table(int(200_000 * size), 100)
    x, y = oca.data(generate)
    xj, yj = jnp.asarray(x), jnp.asarray(y)

    def loss(weights: Array) -> float:
        return float(np.mean((x @ np.asarray(weights) - y) ** 2) / 2)

    solves = {
        "NumPy": timed(lambda: peers.numpy_wide(x, y, 50), loss),
        "JAX": timed(lambda: jax_peers.wide(xj, yj, 50).block_until_ready(), loss),
        "Numba": timed(lambda: peers.numba_wide(x, y, 50), loss),
    }
    own = oca.solve(generate, "method = 'gd'\nintercept = false\nstep_size = 0.1\nstop.iterations = 50")
    yield Race("wide", own, solves | plain_read(x.size + y.size, 50))


def logistic_loss(x: Any, y: Array) -> Callable[[Any], float]:
    def loss(model: Any) -> float:
        weights = model.coef_[0]
        return float(np.logaddexp(0, -y * (x @ weights + model.intercept_)).mean() + 1e-4 * (weights @ weights) / 2)

    return loss


def logistic(oca: Oca, size: float) -> Iterator[Race]:
    generate = table(int(200_000 * size), 50, f"noise = {10**0.5}, labels = true")
    x, y = oca.data(generate)
    loss = logistic_loss(x, y)

    def solve(solver: str) -> Solve:
        return timed(lambda: LogisticRegression(C=1e4 / len(y), solver=solver, tol=1e-8, max_iter=1000).fit(x, y), loss)

    own = oca.solve(generate, "method = 'lbfgs'\nloss = 'logistic'\nl2 = 1e-4\nstop.gradient = 1e-8")
    yield Race("logistic", own, {f"scikit-learn {solver}": solve(solver) for solver in ("lbfgs", "newton-cholesky")})


def sparse(oca: Oca, size: float) -> Iterator[Race]:
    """Logistic regression on 20,000 rows of 50,000 features, 75 to a row."""
    rng, rows = np.random.default_rng(0), int(20_000 * size)
    x = random_array((rows, 50_000), density=0.0015, format="csr", rng=rng)
    y = np.sign(x @ rng.standard_normal(50_000) + rng.standard_normal(rows))
    dump_svmlight_file(x, y, str(oca.folder / "sparse.svm"), zero_based=False)
    settings = "loss = 'logistic'\nl2 = 1e-4\n"

    def race(name: str, more: str, model: Any, rtol: float) -> Race:
        own = oca.solve_on("path = 'sparse.svm'", settings + more)
        return Race(name, own, {"scikit-learn": timed(lambda: model.fit(x, y), logistic_loss(x, y))}, rtol)

    lbfgs = LogisticRegression(C=1e4 / rows, tol=1e-8, max_iter=1000)
    yield race("sparse lbfgs", "method = 'lbfgs'\nstop.gradient = 1e-8", lbfgs, 1e-9)
    descent = SGDClassifier(loss="log_loss", alpha=1e-4, learning_rate="constant", eta0=0.01, max_iter=10, tol=None)
    more = "method = 'sgd'\nbatch = 1\nsampling = 'shuffle'\nstep_size = 0.01\nstop.epochs = 10"
    yield race("sparse sgd", more, descent, 0.02)


def precompute(oca: Oca, size: float) -> Iterator[Race]:
    generate, x, y = line_data(oca, size)
    own = oca.solve(generate, DESCENT + "step_size = 5e-4\nstop.iterations = 18_000\nprecompute = true")
    yield Race("precompute", own, {"Numba": timed(lambda: peers.numba_line(x, y, 5e-4, 18_000), line_loss(x, y))})


def closed_form(oca: Oca, size: float) -> Iterator[Race]:
    generate = table(int(500_000 * size), 100)
    x, y = oca.data(generate)
    design = np.asfortranarray(np.column_stack([np.ones(len(y)), x]))
    lstsq = timed(lambda: np.linalg.lstsq(design, y), lambda fit: float(fit[1][0]) / 2 / len(y))
    yield Race("closed form", oca.solve(generate, "method = 'closed-form'"), {"NumPy lstsq": lstsq})


def load(oca: Oca, size: float) -> Iterator[Race]:
    def race(file: Path) -> Race:
        def own() -> tuple[float, None]:
            (oca.folder / "new.toml").unlink(missing_ok=True)
            return oca.call("new", "new.toml", "--data", file.name, "--target", "y"), None

        read = pl.read_csv if file.suffix == ".csv" else pl.read_parquet
        name = f"load {file.stat().st_size / 1e9:.1f} GB {file.suffix[1:]}"
        return Race(name, own, {"polars": timed(lambda: read(file).to_numpy())})

    for name, rows in (("data.csv", 2_450_000), ("data.parquet", 6_000_000)):
        yield race(oca.export(table(int(rows * size), 20), name))


def process(oca: Oca, _: float) -> Iterator[Race]:
    """All of part2d, from the command to its report."""
    oca.call("new", "part2d.toml", "--like", "part2d")
    copy = shutil.copytree(Path(__file__).with_name("benchopt_part2d"), oca.folder / "benchopt_part2d")
    command = [sys.executable, "-m", "benchopt", "run", str(copy), "--max-runs=30", "--no-cache", "--no-display"]
    benchopt = timed(lambda: subprocess.run(command, capture_output=True, check=True))
    yield Race("part2d, whole process", lambda: (oca.call("run", "part2d.toml"), None), {"Benchopt": benchopt})


def features(oca: Oca, size: float) -> Iterator[Race]:
    """Twenty passes over 400 MB, at each width."""
    count = int(50_000_000 * size)
    read = plain_read(count, 20)
    for width in (1, 2, 4, 5, 8, 13, 37, 100, 300, 2000):
        settings = "method = 'gd'\nstep_size = 0.01\nstop.iterations = 20"
        yield Race(f"{width} features", oca.solve(table(count // (width + 1), width), settings), read)


if __name__ == "__main__":
    main([gd, sgd, sweep, wide, logistic, sparse, precompute, closed_form, load, process, features], __doc__)
