"""What all the plots share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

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


def with_count(name: str, n_shown: int, total: int, kind: str = "levels", which: str = "commonest") -> str:
    """An axis's or legend's name, which says so if only some of what there is has been drawn."""
    if n_shown >= total:
        return name
    return f"{name}\n(the {n_shown} {which} of {total:,} {kind})".lstrip("\n")


def name_levels(ax: Axes, names: list[str]) -> None:
    ax.set_xticks(range(len(names)), names, rotation=30, ha="right", rotation_mode="anchor")


def tidy_ticks(ax: Axes, across: np.ndarray) -> None:
    if across.dtype.kind == "M":
        ax.tick_params("x", labelrotation=30)
    else:
        ax.locator_params("x", nbins=5)


def as_shares(ax: Axes) -> None:
    """Both axes run from 0% to 100%."""
    ax.set(xlim=(0, 1.02), ylim=(0, 1.02))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))


def wilson_interval(shares: np.ndarray, counts: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
    """At 95%: (p + a / 2 ± sqrt(a p (1 - p) + a^2 / 4)) / (1 + a), where a = 1.96^2 / n.

    It stays wide for a few rows that all agree.
    """
    a = 1.96**2 / counts
    centre = (shares + a / 2) / (1 + a)
    half_width = np.sqrt(a * shares * (1 - shares) + a**2 / 4) / (1 + a)
    return centre - half_width, centre + half_width
