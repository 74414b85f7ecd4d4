"""One case's engines, ready to be timed against each other, and the table of their times."""

from __future__ import annotations

import statistics
from collections.abc import Callable
from dataclasses import dataclass, field

Timer = Callable[[], float]  # one measurement, in milliseconds

ROUNDS = 5


@dataclass(frozen=True)
class Settings:
    precision: str
    threads: int
    with_peers: bool


@dataclass(frozen=True)
class Contest:
    timers: dict[str, Timer]
    build_seconds: float
    # The cells of the device's further COLUMNS.
    more: list[str] = field(default_factory=list)
    # The time of its arithmetic at the peak rate, for a last column with the share that is reached.
    peak_ms: float | None = None
    # The least time that it could take, for two last columns: itself, and its multiple.
    floor_ms: float | None = None

    def run(self) -> dict[str, float]:
        """Each engine's median. They take turns, so that a drifting clock touches all alike."""
        rounds = [{label: timer() for label, timer in self.timers.items()} for _ in range(ROUNDS)]
        return {label: statistics.median(row[label] for row in rounds) for label in self.timers}


def print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(peers: list[str], more: tuple[str, ...]) -> None:
    columns = [f"{label} ms" for label in (*peers, "Conrod")] + ["speed-up", "build s", *more]
    print_row(["case", *columns])
    print_row(["---"] + ["---:"] * len(columns))


def report(label: str, contest: Contest, peers: list[str]) -> float | None:
    """Print the case's row. Gives the speed-up, if any peer ran."""
    times = contest.run()
    own = times.pop("Conrod")
    speedup = min(times.values()) / own if times else None
    cells = [f"{times[peer]:.3f}" if peer in times else "refused" for peer in peers]
    ratio = f"{speedup:.2f}" if speedup else "-"
    more = list(contest.more)
    if contest.peak_ms:
        more.append(f"{contest.peak_ms / own:.0%}")
    if contest.floor_ms:
        more += [f"{contest.floor_ms:.3f}", f"{own / contest.floor_ms:.1f}"]
    print_row([label, *cells, f"{own:.3f}", ratio, f"{contest.build_seconds:.1f}", *more])
    return speedup
