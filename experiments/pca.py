"""Fig. 4 of the paper: principal components shaded by energy (Eqs. 12 and 13), and error against their number."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.decomposition import TruncatedSVD
from sklearn.pipeline import make_pipeline
from tqdm import tqdm

from periodic_cm import KRR

from .common.curves import log_ticks
from .common.data import Floats
from .common.paper import paper_cases
from .common.run import Run, start
from .common.scoring import feature_errors, seeds
from .common.style import series, subplots

RANKS = (2, 8, 32, 128)
N_TRAIN = 1000


def leading_components(features: Floats) -> Floats:
    """Eq. 13 with k = 2. As in Eq. 12, the features are not centred."""
    axes = np.linalg.eigh(features.T @ features).eigenvectors[:, [-1, -2]]
    return features @ (axes * np.sign(axes[np.abs(axes).argmax(axis=0), [0, 1]]))


def maps(run: Run) -> pd.DataFrame:
    tables = []
    for method, data, per in paper_cases(run.quick):
        first, second = leading_components(method.features(run, data)).T
        columns = {"representation": method.representation, "first": first, "second": second, "energy": data.y / per}
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables)


def errors_by_rank(run: Run) -> pd.DataFrame:
    """Rank 0 stands for the features as they are. The pipeline fits its PCA on the training rows alone."""
    rows = []
    for method, data, per in paper_cases(run.quick):
        features, n_train = method.features(run, data), min(N_TRAIN, data.n_train)
        ranks = [rank for rank in (*RANKS, 0) if rank <= min(n_train, features.shape[1])]
        for rank, seed in tqdm([(rank, seed) for rank in ranks for seed in seeds(run)], method.representation):
            model = make_pipeline(TruncatedSVD(rank, random_state=0), KRR()) if rank else KRR()
            errors = run.call(feature_errors, model=model, features=features, data=data, seed=seed, n_train=n_train)
            error = np.mean(errors.test / per[data.split(seed)[1]])
            rows.append({"representation": method.representation, "rank": rank, "seed": seed, "test_mae": error})
    return pd.DataFrame(rows)


def plot_maps(table: pd.DataFrame) -> Figure:
    figure, panels = subplots(2, 2, size=(10, 7.5))
    for axes, (name, rows) in zip(panels.flat, table.groupby("representation", sort=False), strict=True):
        low, high = rows.energy.quantile([0.005, 0.995])
        dots = axes.scatter(rows["first"], rows["second"], c=rows.energy, s=5, linewidths=0, vmin=low, vmax=high)
        axes.set(title=name, xlabel="First component (atomic units)", ylabel="Second component (atomic units)")
        axes.ticklabel_format(scilimits=(-3, 3), useMathText=True)
        kind = "Atomization" if name == "QM7" else "Formation"
        figure.colorbar(dots, label=f"{kind} energy (eV/atom)", extend="both")
    return figure


def plot_ranks(table: pd.DataFrame) -> Figure:
    figure, panels = subplots(1, 4, size=(12, 3.6))
    for index, (name, rows) in enumerate(table.groupby("representation", sort=False)):
        axes, curve = panels[index], rows.groupby("rank").test_mae.agg(["mean", "std"])
        axes.axhline(curve["mean"][0], color="black", linestyle=":", label="No PCA")
        curve = curve.drop(0)
        axes.errorbar(curve.index, curve["mean"], curve["std"], **series(index))
        log_ticks(axes, curve.index, "PCA rank")
        axes.set(title=name, ylabel="Test MAE (eV/atom)")
        axes.legend()
    return figure


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv)
    components, errors = maps(run), errors_by_rank(run)
    run.save_table("pca_maps", components.round({"first": 0, "second": 0, "energy": 3}))
    run.save_figure("pca_maps", plot_maps(components))
    run.save_table("pca_rank", errors)
    run.save_figure("pca_rank", plot_ranks(errors))


if __name__ == "__main__":
    main()
