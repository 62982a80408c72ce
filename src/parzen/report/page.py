"""Lays sections out as one HTML page that needs no other file, script or network."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from parzen.errors import printable
from parzen.report.metrics import Score

_STYLE = {
    "svg.fonttype": "none",  # the browser draws the text, so any script that it has a font for works
    "svg.hashsalt": "parzen",
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@dataclass(frozen=True)
class Plot:
    description: str
    draw: Callable[[Axes], object]
    inches: tuple[float, float] = (4.4, 3.0)  # of the axes; the picture grows to hold their labels


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    scores: Sequence[Score] = ()
    plots: Sequence[Plot] = ()
    table: Sequence[Sequence[str]] = ()  # the first row is the header
    text_columns: int = 1  # the table's other columns are figures
    lead: Sequence[str] = ()  # sentences that are set large


def render(title: str, opening: Sequence[str], sections: Sequence[Section]) -> str:
    environment = Environment(
        loader=PackageLoader("parzen.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(str(value)),
    )
    template = environment.get_template("page.html.jinja")
    return template.render(title=title, opening=opening, sections=sections, picture=_picture)


def _picture(plot: Plot) -> str:
    """An SVG as a data address. A browser runs nothing inside an image."""
    svg = io.BytesIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not support")
        figure = Figure(plot.inches)
        plot.draw(figure.add_axes((0, 0, 1, 1)))
        figure.savefig(svg, format="svg", bbox_inches="tight", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
