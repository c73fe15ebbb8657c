"""From the Materials Project to a table that the other commands read."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ..io.materials_project import fetch_materials_project
from ..io.sources import PathLike
from ..io.tables.writers import table_writer
from ..io.text import InputError


def save_materials_project(output: PathLike, **filters: Any) -> pd.DataFrame:
    """Write what ``fetch_materials_project(**filters)`` returns to Parquet, with structures as pymatgen JSON.

    ``pandas.read_parquet(output).attrs`` gives the database version and the query.
    """
    path = Path(output).expanduser()
    if path.suffix.lower() != ".parquet":
        raise InputError(f"the download is saved as Parquet, which records its version; name it {path.stem}.parquet")
    with table_writer(path) as write:
        frame = fetch_materials_project(**filters)
        if frame.empty:
            raise InputError("no material matches the filters; nothing was written")
        texts = [json.dumps(structure.as_dict(verbosity=0)) for structure in frame["structure"]]
        table = pa.Table.from_pandas(frame.assign(structure=texts), preserve_index=False)
        write([table.replace_schema_metadata({"PANDAS_ATTRS": json.dumps(frame.attrs)})])
    return frame
