"""Crystal featurizers and kernel models for matminer and scikit-learn."""

import sys

import lazy_loader

__version__ = "0.2.0"

# The names in __init__.pyi load on first use, so that `periodic-cm --help` need not wait seconds for matminer.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# Unless told otherwise, Dask turns a column of structures into their printouts. A user's own setting stands.
if (_dask := sys.modules.get("dask")) and _dask.config.get("dataframe.convert-string", None) is None:
    _dask.config.set({"dataframe.convert-string": False})
