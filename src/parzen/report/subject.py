"""The model that a report is about, with a sample of rows that it has not seen."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from parzen.engine import Indices


class Subject(NamedTuple):
    model: Any
    X: pl.DataFrame
    truth: np.ndarray  # the names of the rows' classes; or (rows, targets)
    rows: Indices  # their numbers in the file
    training_rows: Indices | None  # likewise, if they are known
