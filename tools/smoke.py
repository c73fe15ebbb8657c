"""Short passes through an installed package, for ``tools.installs``: its ``libraries`` or its ``commands``."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

with suppress(ImportError):  # Users of Dask mostly import it first, and then need no setting.
    import dask.dataframe as dd
import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer

from periodic_cm import SineMatrix, SiteEnvironment
from periodic_cm.datasets import load_mp3938


def command(line: str) -> None:
    subprocess.run([Path(sys.executable).with_name("periodic-cm"), *line.split()], check=True)


def predict_table(df: pd.DataFrame) -> None:
    texts = [s.to(fmt="cif") for s in df.structure]
    pd.DataFrame({"structure": texts, "y": df.formation_energy_per_atom.to_numpy()}).to_excel("t.xlsx", index=False)
    command("predict t.xlsx -o predicted.csv")
    assert abs(pd.read_csv("predicted.csv").prediction - df.formation_energy_per_atom.to_numpy()).mean() < 0.3


def commands(df: pd.DataFrame) -> None:
    predict_table(df)
    command("evaluate t.xlsx --target y --folds 2 -o held_out.csv")
    assert pd.read_csv("held_out.csv").prediction.notna().sum() == len(df)
    command("screen t.xlsx --top 5 -o ranked.csv")
    assert pd.read_csv("ranked.csv").e_above_hull[0] < 0.1


def libraries(df: pd.DataFrame) -> None:
    sine = SineMatrix("eigenvalues").fit(df.structure)
    expected = sine.transform(df.structure)
    np.testing.assert_allclose(expected.sum(axis=1), [np.trace(sine.matrix(s)) for s in df.structure])
    np.testing.assert_allclose(sine.transform([s.to_ase_atoms() for s in df.structure]), expected, atol=1e-6)
    assert SiteEnvironment().featurize(df.structure.iloc[0], 0).shape == (141,)

    columns = ColumnTransformer([("sine", sine, "structure"), ("kept", "passthrough", ["e_above_hull"])])
    table = columns.set_output(transform="pandas").fit_transform(df)
    np.testing.assert_allclose(table.loc[df.index], np.c_[expected, df.e_above_hull])
    lazy = dd.from_pandas(df.reset_index(drop=True), npartitions=2)
    np.testing.assert_allclose(sine.featurize_dataframe(lazy, "structure").compute()[sine.feature_labels()], expected)
    assert sine.precheck_dataframe(lazy, "structure") == 1

    predict_table(df)
    command("evaluate t.xlsx --target y --model sine")
    command("featurize t.xlsx --featurizer sine --vector eigenvalues --workers 1 -o features.parquet")
    np.testing.assert_allclose(pd.read_parquet("features.parquet")[sine.feature_labels()], expected, 1e-3, 0.1)


if __name__ == "__main__":
    {"commands": commands, "libraries": libraries}[sys.argv[1]](load_mp3938().sample(24, random_state=0))
