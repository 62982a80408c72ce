"""`parzen compare`."""

import warnings
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from parzen import progress
from parzen.cli.folds import Folds, grouping_note
from parzen.cli.held_out import held_out, scores_of
from parzen.cli.models import Machine, make_estimator
from parzen.cli.rivals import rivals
from parzen.cli.rule import Rule
from parzen.cli.terminal import keyed_scores, note, say, show_json, show_table, show_warnings, timed, working
from parzen.cli.training import Roles, blaming, check_text, read_training
from parzen.errors import InputError, listed
from parzen.io.options import ReadOptions
from parzen.report.metrics import Score
from parzen.tables.schema import Schema
from parzen.tables.table import read_training_table
from parzen.validation.trials import FOLDS, Trial

_HELD_OUT_ROWS = 4000  # enough for a standard error of 0.8 points at worst


class _Result(NamedTuple):
    method: str
    scores: list[Score]
    seconds: float  # a fold
    warnings: list[str]


class _Ranking(NamedTuple):
    trial: Trial  # with the folds that were run
    n_folds: int  # of which those are the first
    results: list[_Result]  # best first
    baselines: list[Score]  # the scores of guessing


def compare(
    data: str,
    reading: ReadOptions,
    roles: Roles,
    rule: Rule,
    most_rows: int,
    all_folds: bool,
    machine: Machine,
    as_json: bool,
) -> None:
    if len(roles.targets) > 1:
        raise InputError("compare takes one --target", "Run it once for each")
    with working("Reading") as retitle, threadpool_limits(machine.n_jobs):
        training = read_training(data, reading, roles)
        with blaming(training.table.file):
            default = make_estimator(training.task, "pnn", None, machine)
            check_text(default, training)
            folds = Folds.of(training, most_rows, rule.for_training(training), default)
            used = {*training.targets, training.weight, training.group, *folds.features.columns}
            unused = set(training.table.column_notes) - used
            if unused:
                note(f"Ignored: {listed(sorted(unused))}.")
            if folds.grouped_by:
                note(grouping_note(folds))
            rankings = [_ranking(folds, trial, all_folds, machine, retitle) for trial in folds.trials]

    if as_json:
        show_json(_facts(folds, rankings))
        return
    sample = f", sampled from {len(training.rows):,}" if folds.sampled else ""
    say(f"{FOLDS}-fold cross-validation on {len(folds.y):,} rows{sample}, with standard errors. Best first.")
    for ranking in rankings:
        _show(ranking, is_alone=len(rankings) == 1)
    if folds.weights is not None:
        say("With --weight, only the Parzen estimators are compared.")
    elif folds.task == "density":
        say("SRDE is left out: its density is not normalised, so its likelihood cannot be compared.")
        if len(rankings[0].results) == 1:
            say("Only the default takes categories and gaps.")
    elif len(rankings[0].results) == 1:
        say("Only the default can use these columns.")


def _facts(folds: Folds, rankings: list[_Ranking]) -> dict[str, Any]:
    facts: dict[str, Any] = {"task": folds.task, "rows": len(folds.y), "sampled": folds.sampled, "folds": FOLDS}
    for trial, _, results, baselines in rankings:
        facts["folds_run" + trial.suffix] = len(trial.splits)
        facts["held_out_rows" + trial.suffix] = len(trial.held)
        facts |= {score.key + trial.suffix: asdict(score) for score in baselines}
        facts["methods" + trial.suffix] = [
            {"method": result.method, **keyed_scores(result.scores), "seconds": result.seconds} for result in results
        ]
        facts["warnings" + trial.suffix] = results[0].warnings
    facts["group_columns"] = folds.grouped_by
    return facts


def _ranking(folds: Folds, whole: Trial, all_folds: bool, machine: Machine, retitle: Callable[[str], None]) -> _Ranking:
    trial = whole if all_folds else whole.enough_for(_HELD_OUT_ROWS, folds.is_rare)
    results = []
    n_splits = len(trial.splits)
    for name, estimator in _candidates(folds, trial, machine).items():
        retitle(name)
        with progress.steps("Folds", n_splits) as advance, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")
            (found, _), seconds = timed(partial(held_out, folds, trial, estimator, advance))
        scores = scores_of(found, trial)
        baselines = [score for score in scores if score.key.startswith("baseline")]
        own = [score for score in scores if not score.key.startswith("baseline")]
        results.append(_Result(name, own, seconds / n_splits, found.warnings()))
    return _Ranking(trial, len(whole.splits), sorted(results, key=_loss), baselines)


def _loss(result: _Result) -> float:
    """By the first score that is not one class's recall."""
    score = next(score for score in result.scores if not score.key.startswith("recall"))
    return score.value if score.key in ("rmse", "mean_cost") else -score.value


def _show(ranking: _Ranking, is_alone: bool) -> None:
    trial, n_folds, results, baselines = ranking
    say()
    if not is_alone:
        say(f"On {trial.subject}:")
    if len(trial.splits) < n_folds:
        run = f"{len(trial.splits)} of the {n_folds} folds"
        say(f"Each method is scored on the same {len(trial.held):,} rows, in {run}. --all-folds runs the rest.")
    lines = [[name, *map(str, scores), f"{seconds:.2f}"] for name, scores, seconds, _ in results]
    show_table(["Method", *(score.name for score in results[0].scores), "Seconds a fold"], lines)
    say()
    for score in baselines:
        say(f"{score.name}: {score}")
    show_warnings([f"Of the best method: {line}" for line in results[0].warnings])


def _candidates(folds: Folds, trial: Trial, machine: Machine) -> dict[str, Any]:
    """Ours are named by the options that make `parzen fit` use them."""
    task = folds.task
    is_complete = not any(each.has_nulls() or each.dtype == pl.Categorical for each in folds.features)
    rules = make_estimator(task, "pnn", None, machine).bandwidth_rules
    suits_the_others = _has_plain_coordinates(folds.features)
    if not suits_the_others or (task == "density" and not is_complete):
        rules = ("auto",)

    candidates = {}
    for rule in rules:
        name = "--bandwidth auto (default)" if rule == "auto" else f"--bandwidth {rule}"
        candidates[name] = make_estimator(task, "pnn", rule, machine)
    if task == "density" or folds.weights is not None or not suits_the_others:
        return candidates

    return candidates | {"--method srde": make_estimator(task, "srde", None, machine)} | rivals(folds, trial)


def _has_plain_coordinates(features: pl.DataFrame) -> bool:
    """A table of nothing but text has none."""
    try:
        Schema.fit(read_training_table(features), np.ones(len(features)))
    except InputError:
        return False
    return True
