"""The commands' arguments and help. Each imports its work when it runs, so that --help is quick."""

from typing import Annotated, Literal

import typer
from typer import Option

from parzen import __version__
from parzen.cli import options
from parzen.cli.options import reads_a_table
from parzen.io.options import ReadOptions

Priors = Annotated[
    str | None, Option(help="How common to take the classes to be: uniform, training, or shares like good=1,bad=3.")
]
Costs = Annotated[
    str | None,
    Option(metavar="FILE", help="A table of costs: a row for each true class, a column for each prediction."),
]
Threshold = Annotated[
    list[str] | None,
    Option(metavar="CLASS=P", help="Predict this class where its probability reaches P, like bad=0.2. Repeatable."),
]

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        print("parzen", __version__)
        raise typer.Exit


@app.callback()
def parzen(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """From a spreadsheet to a model, an honest score and predictions."""


@app.command()
def demo(as_json: options.Json = False, device: options.Device = "cpu", jobs: options.Jobs = None) -> None:
    """Classify the bundled Satellite data, beside the published figures."""
    from parzen.cli.demo import demo
    from parzen.cli.models import Machine

    demo(Machine(device, jobs), as_json)


@app.command()
@reads_a_table
def fit(
    data: options.Data,
    reading: ReadOptions,
    output: Annotated[str, Option("--output", "-o", help="The model file to write.")],
    target: options.Target = None,
    task: options.Task = None,
    method: Annotated[Literal["pnn", "srde"], Option(help="Parzen windows, or super-radius.")] = "pnn",
    bandwidth: Annotated[
        str | None, Option(help="auto (the default), a number, std, grid, spacing, spacing-search, scott or silverman.")
    ] = None,
    weight: options.Weight = None,
    group: options.Group = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    text: options.Text = None,
    increasing: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN", help="The prediction, or the second class's probability, only rises with it. Repeatable."
        ),
    ] = None,
    decreasing: Annotated[list[str] | None, Option(metavar="COLUMN", help="It only falls with it. Repeatable.")] = None,
    priors: Priors = None,
    costs: Costs = None,
    threshold: Threshold = None,
    report: Annotated[str | None, Option(metavar="FILE", help="Write an HTML page, from held-out rows.")] = None,
    as_json: options.Json = False,
    device: options.Device = "cpu",
    jobs: options.Jobs = None,
) -> None:
    """Fit a model, and estimate how well it does on new rows."""
    from parzen.cli.fit import fit
    from parzen.cli.models import Machine
    from parzen.cli.monotone import Monotone
    from parzen.cli.rule import Rule
    from parzen.cli.training import Roles

    roles = Roles(target or [], task, weight, group, ignore or [], categorical or [], text or [])
    rule = Rule(priors, costs, threshold)
    monotone = Monotone(increasing or [], decreasing or [])
    fit(data, reading, roles, method, bandwidth, rule, monotone, output, report, Machine(device, jobs), as_json)


@app.command()
@reads_a_table
def predict(
    model: options.Model,
    data: options.Data,
    reading: ReadOptions,
    output: options.Output = "-",
    keep: Annotated[list[str] | None, Option(metavar="COLUMN", help="Copy a column to the output. Repeatable.")] = None,
    novelty: Annotated[bool, Option("--novelty", help="Add a p-value: small means unlike the training rows.")] = False,
    explain: Annotated[
        int, Option(min=0, max=1000, metavar="K", help="Add the K training rows that counted most, with their targets.")
    ] = 0,
    reasons: Annotated[
        int,
        Option(
            min=0,
            max=1000,
            metavar="K",
            help="Add the K columns that speak most for a class, move an amount most, or are oddest to a density.",
        ),
    ] = 0,
    coverage: Annotated[
        float | None, Option(help="Add bounds that hold a numeric target with this probability, such as 0.9.")
    ] = None,
    quantiles: Annotated[
        str | None, Option(metavar="LEVELS", help="Add these quantiles of a numeric target, such as 0.1,0.5,0.9.")
    ] = None,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="Each row's group, for a model that was fitted with --group.")
    ] = None,
    priors: Priors = None,
    costs: Costs = None,
    threshold: Threshold = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Use a Dask cluster. The data and output are then folders.")
    ] = None,
    as_json: options.Json = False,
    device: options.Device = "cpu",
    jobs: options.Jobs = None,
) -> None:
    """Write one row of predictions for each row of a file."""
    from parzen.cli.answers import Extras, quantile_levels
    from parzen.cli.models import Machine, SavedModel
    from parzen.cli.predict import Predictor, predict, predict_on_cluster
    from parzen.cli.rule import Rule
    from parzen.cli.terminal import note

    saved = SavedModel.load(model, Machine(device, jobs))
    saved = Rule(priors, costs, threshold).applied_to(saved)
    extras = Extras(novelty, explain, coverage, quantile_levels(quantiles), reasons, group)
    extras.check(saved)
    predictor = Predictor(saved, reading, keep or [], extras)
    if scheduler:
        predict_on_cluster(scheduler, predictor, data, output, as_json)
    else:
        predict(predictor, data, output, as_json)
    for line in saved.caveats:
        note(line)


@app.command()
@reads_a_table
def evaluate(
    model: options.Model,
    data: options.Data,
    reading: ReadOptions,
    target: Annotated[
        list[str] | None, Option("--target", "-t", help="The column of true values, if it is not named as in training.")
    ] = None,
    priors: Priors = None,
    costs: Costs = None,
    threshold: Threshold = None,
    report: Annotated[str | None, Option(metavar="FILE", help="Write an HTML page with plots.")] = None,
    as_json: options.Json = False,
    device: options.Device = "cpu",
    jobs: options.Jobs = None,
) -> None:
    """Score a model on rows whose answers are known."""
    from parzen.cli.evaluate import evaluate
    from parzen.cli.models import Machine, SavedModel
    from parzen.cli.rule import Rule

    saved = SavedModel.load(model, Machine(device, jobs))
    saved = Rule(priors, costs, threshold).applied_to(saved)
    evaluate(saved, data, reading, target or [], report, as_json)


@app.command()
@reads_a_table
def compare(
    data: options.Data,
    reading: ReadOptions,
    target: options.Target = None,
    task: options.Task = None,
    weight: options.Weight = None,
    group: options.Group = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    text: options.Text = None,
    priors: Priors = None,
    costs: Costs = None,
    threshold: Threshold = None,
    rows: Annotated[int, Option(min=20, help="A longer table is sampled down to this many rows.")] = 20_000,
    all_folds: Annotated[bool, Option("--all-folds", help="Go on after 4,000 rows have been held out.")] = False,
    as_json: options.Json = False,
    device: options.Device = "cpu",
    jobs: options.Jobs = None,
) -> None:
    """Cross-validate every method, beside scikit-learn's kNN and boosting."""
    from parzen.cli.compare import compare
    from parzen.cli.models import Machine
    from parzen.cli.rule import Rule
    from parzen.cli.training import Roles

    roles = Roles(target or [], task, weight, group, ignore or [], categorical or [], text or [])
    compare(data, reading, roles, Rule(priors, costs, threshold), rows, all_folds, Machine(device, jobs), as_json)


@app.command()
def sample(
    model: options.Model,
    rows: Annotated[int, typer.Argument(min=1, max=10**9, help="How many rows to draw.")],
    given: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=VALUE", help="Draw only rows with this value, or with none for a gap. Repeatable."),
    ] = None,
    seed: Annotated[int | None, Option(min=0, help="Makes the draws repeat.")] = None,
    output: options.Output = "-",
    as_json: options.Json = False,
) -> None:
    """Draw made-up rows from a density. They are not anonymous."""
    from parzen.cli.models import Machine, SavedModel
    from parzen.cli.sample import sample

    sample(SavedModel.load(model, Machine()), rows, given or [], seed, output, as_json)


@app.command()
@reads_a_table
def impute(
    model: options.Model,
    data: options.Data,
    reading: ReadOptions,
    draw: Annotated[bool, Option("--draw", help="Draw each row's gaps at random, for multiple imputation.")] = False,
    seed: Annotated[int | None, Option(min=0, help="Makes the draws repeat.")] = None,
    output: options.Output = "-",
    as_json: options.Json = False,
    jobs: options.Jobs = None,
) -> None:
    """Fill a file's gaps from a density, and leave its other cells as they are."""
    from parzen.cli.impute import impute
    from parzen.cli.models import Machine, SavedModel

    impute(SavedModel.load(model, Machine(n_jobs=jobs)), data, reading, draw, seed, output, as_json)


@app.command()
@reads_a_table
def suggest(
    model: options.Model,
    rows: Annotated[int, typer.Argument(min=1, help="How many rows to suggest.")],
    reading: ReadOptions,
    goal: Annotated[str, Option(help="max, min, a wanted value, or explore to learn the most.")] = "max",
    candidates: Annotated[
        str | None, Option(metavar="FILE", help="Choose among these rows, not within the training table's ranges.")
    ] = None,
    keep: Annotated[list[str] | None, Option(metavar="COLUMN", help="Copy a candidates' column. Repeatable.")] = None,
    target: Annotated[int | None, Option(min=1, metavar="K", help="Which of several targets, from 1.")] = None,
    coverage: Annotated[float, Option(help="The probability that the bounds hold the target.")] = 0.9,
    output: options.Output = "-",
    as_json: options.Json = False,
) -> None:
    """Suggest the next rows to measure, each with its prediction and interval."""
    from parzen.cli.models import Machine, SavedModel
    from parzen.cli.suggest import suggest

    settings = {"goal": goal, "target": target and target - 1, "coverage": coverage}
    suggest(SavedModel.load(model, Machine()), rows, settings, candidates, reading, keep or [], output, as_json)


@app.command()
def compact(
    model: options.Model,
    output: Annotated[str, Option("--output", "-o", help="The model file to write; or an .onnx file.")],
    prototypes: Annotated[
        str | None, Option(metavar="FILE", help="Write a table of the prototypes that --explain then refers to.")
    ] = None,
    as_json: options.Json = False,
    device: options.Device = "cpu",
    jobs: options.Jobs = None,
) -> None:
    """Make a small model that holds no training row."""
    from parzen.cli.compact import compact
    from parzen.cli.models import Machine, SavedModel

    compact(SavedModel.load(model, Machine(device, jobs)), output, prototypes, as_json)


@app.command()
@reads_a_table
def drift(
    model: options.Model,
    data: options.Data,
    reading: ReadOptions,
    as_json: options.Json = False,
    device: options.Device = "cpu",
    jobs: options.Jobs = None,
) -> None:
    """Say whether a file's rows differ from the training rows, where, and how far the predictions have moved."""
    from parzen.cli.drift import drift
    from parzen.cli.models import Machine, SavedModel

    drift(SavedModel.load(model, Machine(device, jobs)), data, reading, as_json)


@app.command()
def inspect(model: options.Model, as_json: options.Json = False) -> None:
    """Describe a saved model."""
    from parzen.cli.describe import describe
    from parzen.cli.models import Machine, SavedModel

    describe(SavedModel.load(model, Machine()), as_json)
