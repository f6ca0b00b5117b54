"""Takes turns between contestants, and reports medians and ratios."""

import statistics
import tempfile
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

import msgspec


class Comparison(msgspec.Struct):
    work: str
    unit: str
    higher_is_better: bool
    samples: dict[str, list[float]]

    def median(self, name: str) -> float:
        return statistics.median(self.samples[name])

    def lead_over(self, name: str) -> float:
        """How many times better the first contestant did."""
        ratio = self.median(next(iter(self.samples))) / self.median(name)
        return ratio if self.higher_is_better else 1 / ratio

    def table(self) -> str:
        first = next(iter(self.samples))
        lines = [f"| {self.work} | {self.unit} | range | lead of the first |", "|---|--:|--:|--:|"]
        for name, samples in self.samples.items():
            lead = "" if name == first else f"{self.lead_over(name):.2f}x"
            spread = f"{_figure(min(samples))} to {_figure(max(samples))}"
            lines.append(f"| {name} | {_figure(self.median(name))} | {spread} | {lead} |")
        return "\n".join(lines) + "\n"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


class Run:
    def __init__(self, scratch: Path, seconds: float, rounds: int) -> None:
        self._scratch, self.seconds, self.rounds = scratch, seconds, rounds
        self.comparisons: list[Comparison] = []

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch))

    async def compare(
        self, work: str, unit: str, contestants: Mapping[str, Callable[[], Awaitable[float]]], higher_is_better: bool
    ) -> None:
        """Alternates, so that a noisy spell of the machine falls on everyone."""
        samples: dict[str, list[float]] = {name: [] for name in contestants}
        for _ in range(self.rounds):
            for name, measure in contestants.items():
                samples[name].append(await measure())
        self.comparisons.append(Comparison(work, unit, higher_is_better, samples))
        print(self.comparisons[-1].table(), flush=True)

    def save(self, out: Path) -> None:
        (out / "results.json").write_bytes(msgspec.json.format(msgspec.json.encode(self.comparisons)))
        (out / "results.md").write_text("\n".join(comparison.table() for comparison in self.comparisons))
