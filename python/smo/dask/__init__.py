"""Exact training and lazy prediction on rows that stay in Dask: on a cluster, or on disk."""

try:
    import dask.array
    import dask.dataframe  # noqa: F401
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError(
        'smo.dask needs Dask: install smo with its "dask" extra, or run '
        'pip install "dask[array,dataframe,distributed]"'
    ) from error

from smo.dask._driver import Round
from smo.dask._fit import fit
from smo.dask._predict import predict

__all__ = ["Round", "fit", "predict"]
