"""The look that all pictures share, and the picture of a regularisation path."""

import re
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import LogLocator, NullFormatter

from sparse_lspi.storage.archive import replacing

# Okabe and Ito's colours, then some of Paul Tol's: both sets are made for colour-blind readers.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"),
    *("#882255", "#999933", "#332288", "#888888", "#117733", "#AA4499", "#44AA99"),
)
_STYLE: Any = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "legend.fontsize": "small",
    "savefig.dpi": 150,
    # Names are the user's text: a dollar sign starts no formula, and an SVG holds them as text.
    "svg.fonttype": "none",
    "text.parse_math": False,
    "pdf.fonttype": 42,
}
_DASHES: Any = ("-", "--", "-.", ":", (0, (6, 1, 1, 1, 1, 1)), (0, (1, 3)))
_LONGEST_LABEL = 64
_NOT_IN_XML = re.compile("[\x00-\x09\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


@contextmanager
def picture(paths: Sequence[Path], title: str, x_label: str, y_label: str) -> Iterator[Axes]:
    """Axes to draw on, saved afterwards to each path in the format of its suffix."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=(5.2, 4.0), layout="constrained")
        axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
        figure.suptitle(textwrap.fill(title, 60, max_lines=3), size="medium")
        yield axes
        for text in figure.findobj(Text):
            text.set_text(_NOT_IN_XML.sub("?", text.get_text()))
        for path in paths:
            with replacing(path) as file:
                figure.savefig(file, format=path.suffix.removeprefix(".") or "png")
            figure.set_layout_engine("none")  # Once laid out, it saves in half the time.


def logarithmic(axis: Any) -> None:
    """Puts an axis on a logarithmic scale, with plain numbers as labels."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    low, high = sorted(axis.get_view_interval())
    if high < 100 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def shortened(name: str, most: int) -> str:
    name = _NOT_IN_XML.sub("?", name)  # A tick's label is made anew each time that it is drawn.
    return name if len(name) <= most else f"{name[: most - 1]}…"


def legend(axes: Axes, entries: Mapping[str, Any]) -> None:
    """A legend below the axes, where it covers nothing."""
    if labels := [shortened(name, _LONGEST_LABEL) for name in entries]:
        columns = max(1, 80 // (8 + max(map(len, labels))))
        axes.figure.legend(entries.values(), labels, loc="outside lower center", ncols=columns)


def draw_path(
    paths: Sequence[Path],
    title: str,
    penalties: Sequence[float],
    weights: Mapping[str, Sequence[float]],
    colour: str = COLOURS[0],
) -> None:
    """Each feature's weight as the penalty falls. The heaviest at the end are named."""
    order = sorted(weights, key=lambda name: -abs(weights[name][-1]))
    with picture(paths, title, "Penalty", "Weight") as axes:
        for name in order[len(_DASHES) :]:
            axes.plot(penalties, weights[name], color=colour, alpha=0.3, linewidth=0.7)
        named = {
            name: axes.plot(penalties, weights[name], color=colour, linestyle=dash)[0]
            for name, dash in zip(order, _DASHES, strict=False)
        }
        logarithmic(axes.xaxis)
        axes.invert_xaxis()
        legend(axes, named)
