"""A short pass through the libraries that the package needs. ``tools.installs`` runs it at their lowest versions."""

import subprocess
import sys
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer

from periodic_cm import SineMatrix, SiteEnvironment
from periodic_cm.datasets import load_mp3938


def command(line: str) -> None:
    subprocess.run([Path(sys.executable).with_name("periodic-cm"), *line.split()], check=True)


def main() -> None:
    df = load_mp3938().sample(24, random_state=0)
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

    energies = df.formation_energy_per_atom.to_numpy()
    pd.DataFrame({"structure": [s.to(fmt="cif") for s in df.structure], "y": energies}).to_excel("t.xlsx", index=False)
    command("predict t.xlsx -o predicted.csv")
    assert abs(pd.read_csv("predicted.csv").prediction - energies).mean() < 0.3
    command("evaluate t.xlsx --target y --model sine")
    command("featurize t.xlsx --featurizer sine --vector eigenvalues --workers 1 -o features.parquet")
    np.testing.assert_allclose(pd.read_parquet("features.parquet")[sine.feature_labels()], expected, 1e-3, 0.1)


if __name__ == "__main__":
    main()
