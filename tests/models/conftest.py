import numpy as np
import pytest

from periodic_cm import CrystalRegressor


def quick(kind=CrystalRegressor, **options):
    return kind(**{"n_metrics": 2, "n_steps": 5, "n_epochs": 3} | options)


def saved_and_loaded(model, folder):
    model.save(folder / "model.npz")
    return type(model).load(folder / "model.npz")


@pytest.fixture(scope="session")
def small(mp3938):
    """Small crystals without thorium, in random order, and their formation energies."""
    rows = mp3938[[len(s) <= 8 and "Th" not in s.symbol_set for s in mp3938.structure]].sample(frac=1, random_state=0)
    return list(rows.structure), np.array(rows.formation_energy_per_atom)


@pytest.fixture(scope="session")
def model(small):
    structures, y = small
    return CrystalRegressor(n_metrics=2, n_steps=40, n_epochs=25).fit(structures[:500], y[:500])
