"""oca's GPU backend beside JAX and PyTorch, in f64. Install the builds of both for your card."""

import os
import sys
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import jax_peers
import numpy as np
import torch
from harness import Oca, Race, Solve, line, line_loss, main, timed

# JAX would otherwise take most of the card's memory at its first use, and leave oca none.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def torch_line(x: torch.Tensor, y: torch.Tensor, steps: int) -> Solve:
    """Descent from (15, 1). On CUDA, a graph of ten steps is replayed, which spares their launches."""
    start = torch.tensor([15.0, 1.0], dtype=x.dtype, device=DEVICE)
    point = start.clone()

    def ten_steps() -> None:
        for _ in range(10):
            residual = torch.addcmul(point[0] - y, point[1], x)
            point.sub_(torch.stack([residual.sum(), residual @ x]), alpha=5e-4 / len(x))

    ten_steps()
    advance = ten_steps
    if DEVICE == "cuda":
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            ten_steps()
        advance = graph.replay

    def solve() -> torch.Tensor:
        point.copy_(start)
        for _ in range(steps // 10):
            advance()
        return point.cpu()

    return timed(solve, line_loss(x.cpu().numpy(), y.cpu().numpy()))


def descent(oca: Oca, rows: int, steps: int) -> Race:
    x, y = (column.ravel() for column in oca.data(line(rows)))
    xj, yj = jnp.asarray(x), jnp.asarray(y)
    both = torch.from_numpy(np.concatenate([x, y])).to(DEVICE)
    peers = {
        "JAX": timed(lambda: jax_peers.line(xj, yj, 5e-4, steps).block_until_ready(), line_loss(x, y)),
        "PyTorch": torch_line(both[:rows], both[rows:], steps),
        "plain read": timed(lambda: torch.stack([both.sum() for _ in range(steps)]).cpu()),
    }
    settings = f"method = 'gd'\nstart = [15, 1]\nstep_size = 5e-4\nstop.iterations = {steps}"
    return Race(f"gd, {rows:,} rows, {steps:,} steps", oca.solve(line(rows), settings, "--backend", "gpu"), peers)


def gd(oca: Oca, size: float) -> Iterator[Race]:
    yield descent(oca, int(500_000 * size), 18_000)


def large(oca: Oca, size: float) -> Iterator[Race]:
    yield descent(oca, int(100_000_000 * size), 200)


def sgd_sweep(oca: Oca, size: float) -> Iterator[Race]:
    generate, runs = line(500_000), max(2, int(1024 * size))
    x, y = (column.ravel() for column in oca.data(generate))
    xj, yj, step_sizes = jnp.asarray(x), jnp.asarray(y), np.geomspace(1e-5, 5e-4, runs)
    settings = (
        "method = 'sgd'\nstart = [1, 1]\nbatch = 500\nstop.iterations = 30_000\n"
        f"sweep.step_size = {{ log = [1e-5, 5e-4], count = {runs} }}"
    )
    peers = {
        "JAX": timed(lambda: jax_peers.sgd_sweep(xj, yj, step_sizes, 30_000).block_until_ready(), line_loss(x, y)),
        "oca, 2 CPU threads": oca.solve(generate, settings, "--threads", "2"),
    }
    yield Race(f"sgd, {runs} runs", oca.solve(generate, settings, "--backend", "gpu"), peers, rtol=0.1)


if __name__ == "__main__":
    print(f"JAX runs on {jax.devices()[0].device_kind}, and PyTorch on {DEVICE}.", file=sys.stderr)
    main([gd, large, sgd_sweep], __doc__)
