"""One case's engines, ready to be timed against each other."""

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

    def run(self) -> dict[str, float]:
        """Each engine's median. They take turns, so that a drifting clock touches all alike."""
        rounds = [{label: timer() for label, timer in self.timers.items()} for _ in range(ROUNDS)]
        return {label: statistics.median(row[label] for row in rounds) for label in self.timers}
