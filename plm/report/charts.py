"""Line charts as SVG. Labels stay text, so the viewer shapes them in any script."""

import io
import warnings
from collections.abc import Sequence
from itertools import cycle
from typing import Any

from plm.report.blocks import Chart

# These show on white and on near-black, and lines differ in more than colour.
_COLOURS = ("#2b83c6", "#e0661a", "#12a579", "#cc6fa8", "#b8960f", "#8d7be0", "#8a8f98", "#d9434e")
_MARKERS = "osD^vPX"
_FRAME = "#8a8f98"
_MOST_MARKERS = 20
_WIDE = 3.5  # values that span this factor get a log scale
_STYLE: dict[Any, Any] = {
    "svg.hashsalt": "plm",  # the same charts give the same bytes
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "axes.edgecolor": _FRAME,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "grid.color": _FRAME,
    "grid.alpha": 0.2,
}


def draw(charts: Sequence[Chart], *, transparent: bool = False) -> str:
    """One `<svg>` element with the charts in a row."""
    import matplotlib.style  # here, since it is slow to import
    from matplotlib.figure import Figure

    file = io.StringIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(4.4 * len(charts), 3.2), layout="constrained")
        for panel, chart in zip(figure.subplots(1, len(charts), squeeze=False)[0], charts, strict=True):
            _plot(panel, chart)
        figure.savefig(
            file,
            format="svg",
            transparent=transparent,
            metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")),
        )
    text = file.getvalue()
    return text[text.index("<svg") :]


def _plot(panel: Any, chart: Chart) -> None:
    from matplotlib import ticker

    lines = []
    for series, colour, marker in zip(chart.series, cycle(_COLOURS), cycle(_MARKERS)):
        dots = {"marker": marker, "ms": 3.5} if len(series.points) <= _MOST_MARKERS else {}
        lines += panel.plot(*zip(*series.points, strict=True), color=colour, linewidth=1.5, **dots)
        if series.ringed:
            panel.plot(*series.ringed, "o", color=colour, ms=10, markerfacecolor="none")
    panel.set(title=chart.title, xlabel=chart.x, ylabel=chart.y)
    if chart.log_x:
        panel.set_xscale("log")
        panel.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 3)))
        panel.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    elif all(isinstance(x, int) for series in chart.series for x, _ in series.points):
        panel.xaxis.set_major_locator(ticker.MaxNLocator(7, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    values = [y for series in chart.series for _, y in series.points]
    if 0 < _WIDE * min(values) < max(values):
        panel.set_yscale("log")
        panel.yaxis.set_major_locator(
            ticker.LogLocator(subs=(1, 1.5, 2, 3, 5, 7) if max(values) < 20 * min(values) else (1, 2, 5))
        )
        panel.yaxis.set_major_formatter("{x:g}")
    panel.minorticks_off()
    panel.tick_params(color=_FRAME)
    panel.grid()
    if any(series.name for series in chart.series):
        legend = panel.legend(
            lines,
            ["-"] * len(lines),  # matplotlib would drop a name that starts with an underscore
            loc="upper center",
            bbox_to_anchor=(0.45, -0.2),
            ncols=3 if max(len(series.name) for series in chart.series) < 15 else 2,
            frameon=False,
            fontsize=8,
        )
        for label, series in zip(legend.get_texts(), chart.series, strict=True):
            label.set_text(series.name)
