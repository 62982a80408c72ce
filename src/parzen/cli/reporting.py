"""Writes the report that `fit` and `evaluate` offer."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import NamedTuple

from parzen.cli.outcomes import ClassResults, Outcomes, TargetResults
from parzen.errors import InputError, listed
from parzen.insight.provenance import Provenance
from parzen.io.atomic import atomic_output, check_output
from parzen.report.metrics import Score
from parzen.report.subject import Subject
from parzen.store.model_file import Origin


class Background(NamedTuple):
    """What a report says of how the model was made."""

    about: str
    origin: Origin | None
    provenance: Provenance
    ignored: dict[str, str]  # columns of the training table, and why


def check_report(report: str, inputs: list[str]) -> None:
    absent = [name for name in ("matplotlib", "jinja2") if find_spec(name) is None]
    if absent:
        raise InputError(f"--report needs {' and '.join(absent)}", "Install 'parzen[plot]'")
    check_output(report, inputs)
    if not report.lower().endswith((".html", ".htm")):  # it may be a table that was meant as the data
        raise InputError("--report names the web page to write", "Use a name like report.html", file=report)


def source_line(origin: Origin | None, provenance: Provenance) -> str:
    """Where the model came from."""
    source = f"Training file: {origin.file}." if origin else "The model was saved from Python, and names no file."
    return f"{source} Fitted by parzen {provenance.version}, on data with the digest {provenance.digest}."


def write_report(
    path: str,
    inputs: list[str],
    background: Background,
    subject: Subject,
    found: Outcomes,
    others: Sequence[tuple[str, list[Score]]] = (),
) -> None:
    """`others` are further estimates, each with a sentence on where it comes from."""
    from parzen.report import sections as build
    from parzen.report.page import Section, render

    results = found.results
    verdicts = found.verdicts()
    if isinstance(results, ClassResults):
        first, *rest = build.class_sections(subject, found.classified, verdicts[0], found.settings.get("priors"))
    elif isinstance(results, TargetResults):
        first, *rest = build.regression_sections(
            subject, found.targets, verdicts, found.rows, found.weights, found.groups, *results
        )
    else:
        first, *rest = build.density_sections(subject, verdicts[0], found.rows, results.log_densities, results.novelty)
    rest[1:1] = [Section("Another estimate", basis, scores) for basis, scores in others]

    title = f"Predicting {', '.join(found.targets)}" if found.targets else "Density"
    opening = [background.about, source_line(background.origin, background.provenance)]
    if background.ignored:
        opening.insert(1, f"The model ignores {listed(list(background.ignored))}.")
        lines: list[Sequence[str]] = [["Column", "Why"], *background.ignored.items()]
        rest.append(Section("Ignored columns", "A file to predict need not have these.", table=lines, text_columns=2))
    page = render(title, opening, [first, *rest])
    with atomic_output(path, inputs) as stream:
        stream.write(page.encode())
