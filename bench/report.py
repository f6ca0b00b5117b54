"""Takes turns between contestants, and reports medians and ratios."""

import statistics
import tempfile
from collections.abc import Awaitable, Callable, Mapping
from html import escape
from pathlib import Path

import msgspec


class Comparison(msgspec.Struct):
    work: str
    unit: str
    # None for figures that do not compete.
    higher_is_better: bool | None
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
            lead = "" if name == first or self.higher_is_better is None else f"{self.lead_over(name):.2f}x"
            spread = f"{_figure(min(samples))} to {_figure(max(samples))}"
            lines.append(f"| {name} | {_figure(self.median(name))} | {spread} | {lead} |")
        return "\n".join(lines) + "\n"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def chart(comparisons: list[Comparison]) -> str:
    """Horizontal bars, each comparison on its own scale."""
    rows: list[str] = []
    for comparison in comparisons:
        better = {True: ", more is better", False: ", less is better", None: ""}[comparison.higher_is_better]
        rows.append(f'<text font-weight="bold">{escape(f"{comparison.work} ({comparison.unit}{better})")}</text>')
        longest = max(map(comparison.median, comparison.samples)) or 1
        for position, name in enumerate(comparison.samples):
            width = max(0, comparison.median(name)) / longest * 380
            rows.append(
                f'<text>{escape(name)}</text><text x="{306 + width:.0f}">{_figure(comparison.median(name))}</text>'
                f'<rect x="300" y="-11" height="14" width="{width:.1f}" fill="{"#a8b0bd" if position else "#3355dd"}"/>'
            )
        rows.append("")
    body = "".join(f'<g transform="translate(12 {24 + 20 * line})">{row}</g>' for line, row in enumerate(rows))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="780" height="{20 * len(rows) + 12}" font-family="sans-serif" '
        f'font-size="13"><rect width="100%" height="100%" fill="white"/>{body}</svg>\n'
    )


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
        self._add(Comparison(work, unit, higher_is_better, samples))

    def record(self, work: str, unit: str, figures: Mapping[str, float]) -> None:
        self._add(Comparison(work, unit, None, {name: [figure] for name, figure in figures.items()}))

    def _add(self, comparison: Comparison) -> None:
        self.comparisons.append(comparison)
        print(comparison.table(), flush=True)

    def save(self, out: Path) -> None:
        (out / "results.json").write_bytes(msgspec.json.format(msgspec.json.encode(self.comparisons)))
        (out / "results.svg").write_text(chart(self.comparisons))
        (out / "results.md").write_text("\n".join(comparison.table() for comparison in self.comparisons))
