"""What a benchmark reports, and how rounds are taken."""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

Samples = dict[str, list[float]]
Result = TypeVar("Result")


@dataclass
class Figure:
    """Values whose median should lie in [low, high].

    With `samples`, they are ratios of those measurements. Without, the name says what they are.
    """

    name: str
    ratios: list[float]
    low: float | None = None
    high: float | None = None
    unit: str = "MiB/s"
    samples: Samples = field(default_factory=dict)
    plot: str = ""  # figures with the same title here are drawn together
    note: str = ""

    @property
    def is_met(self) -> bool:
        ratio = statistics.median(self.ratios)
        return (self.low is None or ratio >= self.low) and (self.high is None or ratio <= self.high)

    def describe(self) -> str:
        bounds = [
            f"{word} {bound}"
            for word, bound in (("at least", self.low), ("at most", self.high))
            if bound
        ]
        verdict = (
            f", target {' and '.join(bounds)}: {'met' if self.is_met else 'MISSED'}"
            if bounds
            else ""
        )
        medians = ", ".join(
            f"{name} {statistics.median(v):.4g}" for name, v in self.samples.items()
        )
        times = "x" if self.samples else ""
        lines = [
            f"  {self.name:36} {statistics.median(self.ratios):.2f}{times}"
            f" ({min(self.ratios):.2f} to {max(self.ratios):.2f}){verdict}",
            *([f"{medians} {self.unit}"] if self.samples else []),
            *self.note.splitlines(),
        ]
        return f"\n  {'':36} ".join(lines)


def interleave(
    rounds: int, contenders: Mapping[str, Callable[[], Result]], warm_up: bool = True
) -> dict[str, list[Result]]:
    """A first round warms memory up and is dropped. The order turns round each time."""
    samples: dict[str, list[Result]] = {name: [] for name in contenders}
    for number in range(rounds + warm_up):
        for name in list(contenders)[:: 1 if number % 2 else -1]:
            samples[name].append(contenders[name]())
    return {name: values[warm_up:] for name, values in samples.items()}


def paired(ours: list[float], theirs: list[float]) -> list[float]:
    return [a / b for a, b in zip(ours, theirs, strict=True)]


def against(name: str, samples: Samples, other: str, low: float | None, unit: str) -> Figure:
    """The first contender over another, round by round."""
    ours = next(iter(samples.values()))
    return Figure(name, paired(ours, samples[other]), low, unit=unit, samples=samples)
