"""The workloads in NumPy, and hand-fused in Numba."""

import numba
import numpy as np
from harness import Array

THREADS = numba.get_num_threads()


def numpy_line(x: Array, y: Array, step_size: float, steps: int) -> tuple[float, float]:
    a, b, residual = 15.0, 1.0, np.empty_like(x)
    for _ in range(steps):
        np.multiply(x, b, out=residual)
        residual += a
        residual -= y
        a, b = a - step_size * float(residual.mean()), b - step_size * float(residual @ x) / len(x)
    return a, b


def numpy_sgd(x: Array, y: Array, steps: int) -> tuple[float, float]:
    rng, a, b = np.random.default_rng(0), 1.0, 1.0
    for _ in range(steps):
        picked = rng.integers(0, len(x), 500)
        batch = x[picked]
        residual = a + b * batch - y[picked]
        a, b = a - 5e-4 * float(residual.sum()) / 500, b - 5e-4 * float(residual @ batch) / 500
    return a, b


def numpy_wide(x: Array, y: Array, steps: int) -> Array:
    w = np.zeros(x.shape[1])
    for _ in range(steps):
        w -= 0.1 * ((x @ w - y) @ x) / len(y)
    return w


@numba.njit(parallel=True, fastmath=True)
def numba_line(x: Array, y: Array, step_size: float, steps: int) -> tuple[float, float]:
    a, b = 15.0, 1.0
    for _ in range(steps):
        ga, gb = 0.0, 0.0
        for i in numba.prange(len(x)):
            residual = a + b * x[i] - y[i]
            ga += residual
            gb += residual * x[i]
        a, b = a - step_size * ga / len(x), b - step_size * gb / len(x)
    return a, b


@numba.njit(fastmath=True)
def numba_sgd(x: Array, y: Array, steps: int) -> tuple[float, float]:
    np.random.seed(0)
    a, b = 1.0, 1.0
    for _ in range(steps):
        ga, gb = 0.0, 0.0
        for i in np.random.randint(0, len(x), 500):
            residual = a + b * x[i] - y[i]
            ga += residual
            gb += residual * x[i]
        a, b = a - 5e-4 * ga / 500, b - 5e-4 * gb / 500
    return a, b


@numba.njit(parallel=True, fastmath=True)
def numba_wide(x: Array, y: Array, steps: int) -> Array:
    rows, features = x.shape
    w = np.zeros(features)
    for _ in range(steps):
        partial = np.zeros((THREADS, features))
        for thread in numba.prange(THREADS):
            gradient = np.zeros(features)
            for i in range(thread * rows // THREADS, (thread + 1) * rows // THREADS):
                residual = -y[i]
                for j in range(features):
                    residual += x[i, j] * w[j]
                for j in range(features):
                    gradient[j] += residual * x[i, j]
            partial[thread] = gradient
        for thread in range(THREADS):
            for j in range(features):
                w[j] -= 0.1 * partial[thread, j] / rows
    return w


@numba.njit(parallel=True, fastmath=True)
def plain_read(values: Array, passes: int) -> float:
    """Each thread reads its own share again and again, in two streams, and never waits for another."""
    total, half = 0.0, len(values) // THREADS // 2
    for thread in numba.prange(THREADS):
        first, second = values[2 * thread * half :][:half], values[(2 * thread + 1) * half :][:half]
        for _ in range(passes):
            part = 0.0
            for i in range(half):
                part += first[i] * second[i]
            total += part
    return total
