"""Bar charts of figures, as SVG."""

import re
import statistics
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure as Canvas

from .figure import Figure

LOGARITHMIC_SPAN = 30


def draw(title: str, figures: list[Figure], directory: Path) -> None:
    """A group of bars for each figure: its contenders' medians, with their ranges."""
    contenders = list(figures[0].samples)
    width = 0.8 / len(contenders)
    canvas = Canvas(figsize=(8, 3.4), layout="constrained")
    axes = canvas.subplots()
    heights = []
    for index, name in enumerate(contenders):
        samples = [figure.samples[name] for figure in figures]
        medians = [statistics.median(values) for values in samples]
        places = [group - 0.4 + width * (index + 0.5) for group in range(len(figures))]
        axes.bar(places, medians, width, label=name)
        if len(samples[0]) > 1:
            axes.vlines(places, list(map(min, samples)), list(map(max, samples)), color="black")
        heights += medians
    if 0 < min(heights) * LOGARITHMIC_SPAN < max(heights):
        axes.set_yscale("log")
    axes.set_xticks(range(len(figures)), [re.sub(",? ", "\n", f.name, count=1) for f in figures])
    axes.set(title=title, ylabel=figures[0].unit)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    name = "-".join(re.findall("[a-z0-9]+", title.lower().replace(",0", "0")))
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": name}):
        canvas.savefig(
            directory / f"{name}.svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )


def draw_all(figures: list[Figure], directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for title in dict.fromkeys(figure.plot for figure in figures if figure.plot):
        draw(title, [figure for figure in figures if figure.plot == title], directory)
