"""Settings and results of Faber, Lindmaa, von Lilienfeld and Armiento 2015, doi:10.1002/qua.24917."""

from typing import NamedTuple

N_TRAIN = 3000


class Experiment(NamedTuple):
    """One representation in the paper: Laplacian-kernel settings from Table 1 and the test error from Section V."""

    dataset: str
    sigma: float
    alpha: float  # the paper's λ
    mae: float  # eV/atom with N_TRAIN training rows; for QM7 the paper gives only this upper bound


# By the featurizer's short name.
EXPERIMENTS = {
    "sine": Experiment("mp3938", sigma=4e4, alpha=1e-4, mae=0.37),
    "ewald": Experiment("mp3938", sigma=1e5, alpha=1e-4, mae=0.49),
    "extended": Experiment("mp3938", sigma=8e4, alpha=1e-3, mae=0.64),
    "coulomb": Experiment("qm7", sigma=2.5e3, alpha=1e-6, mae=0.02),
}
