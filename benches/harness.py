"""Times oca and its peers in turn on the same data, and prints their ratios as a Markdown table."""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Array = NDArray[np.float64]
# A solve gives its seconds, and a number that every solve of the workload must agree on.
Solve = Callable[[], tuple[float, float | None]]


@dataclass
class Race:
    name: str
    oca: Solve
    peers: dict[str, Solve]
    rtol: float = 1e-9


@dataclass
class Oca:
    binary: Path
    folder: Path

    def call(self, *arguments: str) -> float:
        """The whole process's seconds."""
        start = time.perf_counter()
        done = subprocess.run([self.binary, *arguments], cwd=self.folder, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise SystemExit(done.stderr)
        return time.perf_counter() - start

    def export(self, generate: str, name: str) -> Path:
        (self.folder / "data.toml").write_text(f"[dataset.d]\ngenerate = {generate}")
        self.call("data", "data.toml", "d", "--to", name)
        return self.folder / name

    def data(self, generate: str) -> tuple[Array, Array]:
        """The features and targets that oca generates, for the peers."""
        frame = pl.read_parquet(self.export(generate, "data.parquet"))
        return frame.drop("y").to_numpy(order="c", writable=True), frame["y"].to_numpy(writable=True)

    def solve(self, generate: str, settings: str, *options: str) -> Solve:
        return self.solve_on(f"generate = {generate}", settings, *options)

    def solve_on(self, dataset: str, settings: str, *options: str) -> Solve:
        """The solve time of all runs, and the last one's loss."""

        def solve() -> tuple[float, float]:
            (self.folder / "bench.toml").write_text(f"{settings}\n[dataset.d]\n{dataset}")
            self.call("run", "bench.toml", "--out", "out", *options)
            runs = pl.read_parquet(self.folder / "out" / "runs.parquet")
            return float(runs["seconds"].sum()), runs["loss"][-1]

        return solve


def timed(solve: Callable[[], Any], check: Callable[[Any], float] | None = None) -> Solve:
    def run() -> tuple[float, float | None]:
        start = time.perf_counter()
        result = solve()
        return time.perf_counter() - start, check(result) if check else None

    return run


def line(rows: int) -> str:
    return f"{{ rows = {rows}, x = {{ uniform = [0, 100] }}, intercept = 17, weights = [2], noise = 5 }}"


def line_loss(x: Array, y: Array) -> Callable[[Any], float]:
    """The loss at a peer's intercept and slope, or at the last of several."""

    def loss(points: Any) -> float:
        intercept, slope = np.asarray(points).reshape(-1, 2)[-1]
        return float(np.mean((intercept + slope * x - y) ** 2) / 2)

    return loss


def report(race: Race, rounds: int) -> None:
    solves = {"oca": race.oca, **race.peers}
    times: dict[str, list[float]] = {name: [] for name in solves}
    # The first round compiles and warms up.
    for _ in range(rounds + 1):
        expected = None
        for name, solve in solves.items():
            # The last peer's threads spin for a while before they sleep.
            time.sleep(0.25)
            seconds, value = solve()
            expected = value if name == "oca" else expected
            if value is not None and expected is not None and not abs(value - expected) <= race.rtol * abs(expected):
                raise SystemExit(f"{race.name}: {name} reached {value}, and oca {expected}")
            times[name].append(seconds)
    own = times["oca"][1:]
    for name in race.peers:
        ratios = [peer / oca for peer, oca in zip(times[name][1:], own, strict=True)]
        oca_ms, peer_ms = (f"{1e3 * statistics.median(each):,.1f}" for each in (own, times[name][1:]))
        spread = f"**{statistics.median(ratios):,.2f}** ({min(ratios):,.2f}–{max(ratios):,.2f})"
        print(f"| {race.name} | {oca_ms} | {name} | {peer_ms} | {spread} |", flush=True)


def main(workloads: list[Callable[[Oca, float], Iterator[Race]]], about: str | None) -> None:
    named = {workload.__name__: workload for workload in workloads}
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("workloads", nargs="*", default=list(named), help=f"any of {', '.join(named)}")
    parser.add_argument("--oca", type=Path, default=Path("target/release/oca"), help="the binary")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--size", type=float, default=1.0, help="multiplies the work, for a quick trial")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(named):
        parser.error(f"no workload is called {', '.join(unknown)}")
    print("| workload | oca, ms | peer | peer, ms | peer ÷ oca (range) |\n|---|--:|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.workloads:
            for race in named[name](Oca(options.oca.resolve(), Path(folder)), options.size):
                report(race, options.rounds)
