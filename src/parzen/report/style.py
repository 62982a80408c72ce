"""What all the plots share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from parzen.errors import printable

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#444444", "#b8a800")
"""Okabe and Ito's, which colour-blind readers can tell apart."""

GUIDE: dict[str, Any] = {"color": "#888888", "linewidth": 1, "linestyle": "--"}
LEGEND: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}


def axes_for(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.gca()


def label(value: Any, longest: int = 28) -> str:
    """A user's text as matplotlib will show it: short, and never a formula."""
    text = printable(str(value))
    if len(text) > longest:  # names often differ only at their ends
        text = f"{text[: longest - 9]}…{text[-8:]}"
    return text.replace("$", r"\$")


def name_levels(ax: Axes, names: list[str]) -> None:
    ax.set_xticks(range(len(names)), names, rotation=30, ha="right", rotation_mode="anchor")


def tidy_ticks(ax: Axes, across: np.ndarray) -> None:
    if across.dtype.kind == "M":
        ax.tick_params("x", labelrotation=30)
    else:
        ax.locator_params("x", nbins=5)


def wilson_interval(shares: np.ndarray, counts: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
    """At 95%. It stays wide for a few rows that all agree."""
    pad = 1.96**2 / counts
    centre, reach = (shares + pad / 2) / (1 + pad), np.sqrt(pad * shares * (1 - shares) + pad**2 / 4) / (1 + pad)
    return centre - reach, centre + reach
