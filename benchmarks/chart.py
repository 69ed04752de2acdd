"""The ratios as a picture: one panel for each table."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure as Picture
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from .figures import Figure, Section

_AHEAD, _BEHIND = "#2a78b5", "#d9822b"
_PLOTTED = ("steady", "first result", "first graph", "loading", "prefill", "token", "memory")


def draw(sections: Sequence[Section], path: Path) -> None:
    """Plot the main quantities. With no ratio to a peer, there is no picture."""
    panels = {section.name: bars for section in sections if section.name != "scaling" and (bars := _bars(section))}
    if not panels:
        path.unlink(missing_ok=True)
        return
    heights = [len(bars) + 1.5 for bars in panels.values()]
    picture = Picture(figsize=(8, 0.27 * sum(heights) + 0.9), layout="constrained")
    grid = picture.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)
    for (axes,), (name, bars) in zip(grid, panels.items(), strict=True):
        _panel(axes, name, bars)
    picture.supxlabel("Ours over the best peer's: left of 1 is better.", size="medium")
    picture.savefig(path, dpi=130)


def _bars(section: Section) -> list[tuple[Figure, float]]:
    return [(figure, figure.ratio) for figure in section.figures if figure.ratio and figure.quantity in _PLOTTED]


def _panel(axes: Axes, name: str, bars: list[tuple[Figure, float]]) -> None:
    labels = [f"{figure.subject}, {figure.quantity}".removesuffix(", steady") for figure, _ in bars]
    ratios = [ratio for _, ratio in bars]
    colours = [_AHEAD if ratio <= 1 else _BEHIND for ratio in ratios]
    axes.barh(labels, [ratio - 1 for ratio in ratios], left=1, height=0.65, color=colours)
    for row, ratio in enumerate(ratios):
        axes.text(1.01, row, f"{ratio:.2f}", va="center", transform=axes.get_yaxis_transform())
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set_title(name, loc="left", size="medium", weight="bold")
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.use_sticky_edges = False
    axes.set_ylim(len(bars) - 0.5, -0.5)
    axes.spines[["top", "right"]].set_visible(False)
