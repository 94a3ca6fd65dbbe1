"""From figures to ratios, verdicts and a Markdown table."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from benchmarks.server import BEFORE, DAPHNE, PEER, TUNED

Figures = dict[str, list[float]]  # by side, one figure a round
# How much worse than the earlier version a figure may be.
SLACK = 0.1


@dataclass(frozen=True)
class Target:
    """Limits by side: on the ratio to the peer, on the ratio to the row's baseline, or on the figure itself."""

    bound: Literal["at most", "at least", "under"]
    limits: Mapping[str, float]
    against: Literal["peer", "baseline", "nothing"]

    def met(self, side: str, value: float) -> bool:
        limit = self.limits[side]
        return {"at most": value <= limit, "at least": value >= limit, "under": value < limit}[self.bound]

    def describe(self, unit: str) -> str:
        scale = {"peer": " × peer", "baseline": " × own", "nothing": f" {unit}"}[self.against]
        if self.limits == both(first := next(iter(self.limits.values()))):
            return f"{self.bound} {first:g}{scale}"
        return "; ".join(f"{side}: {self.bound} {limit:g}{scale}" for side, limit in self.limits.items())


def both(limit: float) -> dict[str, float]:
    return {DAPHNE: limit, TUNED: limit}


@dataclass(frozen=True)
class Row:
    work: str
    unit: str
    figures: Figures
    target: Target | None = None
    baseline: Figures = field(default_factory=dict)  # the same side's figures in the easier case

    def cell(self, side: str) -> str:
        if not (figures := self.figures.get(side)):
            return "not measured"
        text = number(statistics.median(figures))
        if len(figures) > 1:
            text += f" ({number(min(figures))}–{number(max(figures))})"
        if baseline := self.baseline.get(side):
            text += f" against {number(statistics.median(baseline))}"
        return text

    def result(self, side: str) -> str:
        """The ratio of the medians and the verdict, as far as there is either."""
        if not (figures := self.figures.get(side)):
            return ""
        value = statistics.median(figures)
        if self.target and self.target.against == "nothing":
            return self._verdict(side, value)
        if not (reference := self.baseline.get(side) if self.baseline else self.figures.get(PEER)):
            return "not judged" if self.target else ""
        ratio = value / statistics.median(reference)
        return f"{ratio:.2f} × {self._verdict(side, ratio)}".strip()

    def against_before(self, side: str) -> str:
        if not (self.figures.get(side) and (before := statistics.median(self.figures.get(BEFORE) or [0]))):
            return ""
        ratio = statistics.median(self.figures[side]) / before
        more_is_better = self.unit.endswith("a second") or (self.target and self.target.bound == "at least")
        is_behind = ratio < 1 - SLACK if more_is_better else ratio > 1 + SLACK
        return f"{ratio:.2f} × before{' **behind**' if is_behind else ''}"

    def _verdict(self, side: str, value: float) -> str:
        if not self.target or side not in self.target.limits:
            return ""
        return "met" if self.target.met(side, value) else "**missed**"


def number(value: float) -> str:
    """Three significant digits, or the whole number if that has more."""
    decimals = max(0, 2 - math.floor(math.log10(value))) if value else 0
    return f"{value:,.{decimals}f}"


def line(row: Row, sides: Sequence[str]) -> str:
    target = row.target.describe(row.unit) if row.target else ""
    ours = [side for side in sides if side not in (PEER, BEFORE)]
    results = [f"{side} {result}" for side in ours if (result := row.result(side))]
    results += filter(None, [row.against_before(ours[0])])  # the earlier version runs the first one's server
    return _cells(f"{row.work}, {row.unit}", *map(row.cell, sides), target, "; ".join(results))


def table(rows: Sequence[Row], sides: Sequence[str]) -> str:
    head = ["Work", *sides, "Target", "Result"]
    return "\n".join([_cells(*head), "|---" * len(head) + "|", *(line(row, sides) for row in rows)])


def _cells(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"
