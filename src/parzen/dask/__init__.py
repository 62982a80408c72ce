"""Prediction and training on a Dask cluster. docs/dask.md describes it."""

try:
    import dask.dataframe
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError("parzen.dask needs Dask. Install it with: pip install 'parzen[dask]'") from error
