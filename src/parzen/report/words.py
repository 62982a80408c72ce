"""The words of a row's text that counted most in its prediction."""

import unicodedata
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import is_classifier

from parzen.errors import listed, quoted
from parzen.text.ngrams import words_in

_MOST_TRIED = 1000  # different words of a cell
_SHOWN = 5
_NOTABLE = 0.1  # of the largest effect


def word_effects(model: Any, row: pl.DataFrame, column: str, output: int) -> dict[str, float]:
    """For each word, the prediction with it less that without it. A class's is on the scale of log odds."""
    cell = row[column].cast(pl.String).item()
    pieces = words_in(cell or "")
    spellings = {piece.casefold(): piece for piece in reversed(pieces) if unicodedata.category(piece[0])[0] not in "ZP"}
    words = list(spellings)[-_MOST_TRIED:]
    if not words:
        return {}
    shortened = ["".join(piece if piece.casefold() != word else " " for piece in pieces) for word in words]
    # With a space more, no cell is taken for a training cell, whose scores do not come from its words alone.
    cells = pl.Series(column, [f"{text} " for text in ("".join(pieces), *shortened)])
    rows = pl.concat([row] * len(cells)).with_columns(cells)

    if is_classifier(model):
        logs = model.predict_log_proba(rows).clip(-1e3)
        found = logs[:, output] - np.logaddexp.reduce(np.delete(logs, output, axis=1), axis=1, initial=-1e3)
    else:
        found = model.predict(rows).reshape(len(rows), -1)[:, output]
    return {spellings[word]: effect for word, effect in zip(words, (found[0] - found[1:]).tolist(), strict=True)}


def words_sentences(model: Any, row: pl.DataFrame, output: int) -> Iterator[str]:
    """One for each column of text. `output` is a class or a target."""
    for name, column in zip(row.columns, model.schema_.columns, strict=True):
        effects = word_effects(model, row, name, output) if column.kind == "text" else {}
        least = _NOTABLE * max(map(abs, effects.values()), default=0)
        leading = sorted(effects, key=lambda word: -abs(effects[word]))
        raising = [word for word in leading if effects[word] > least][:_SHOWN]
        lowering = [word for word in leading if effects[word] < -least][:_SHOWN]
        clauses = [
            f"{verb} most by {listed(words)}" for verb, words in (("raised", raising), ("lowered", lowering)) if words
        ]
        if clauses:
            yield f"In {quoted(name)}, the prediction is {', and '.join(clauses)}."
