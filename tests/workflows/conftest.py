import numpy as np
import pytest

from periodic_cm import CrystalRegressor
from periodic_cm.screening.hull import Hull
from periodic_cm.workflows import loading

from ..cli.conftest import run  # noqa: F401


@pytest.fixture(scope="session")
def small_models(mp3938, tmp_path_factory):
    """A folder like the package's, of models that learned made-up properties of a few crystals."""
    folder, crystals = tmp_path_factory.mktemp("models"), mp3938[mp3938.structure.map(len) <= 6][::8]
    structures, energies = list(crystals.structure), crystals.formation_energy_per_atom.to_numpy()
    for number, name in enumerate(loading.BUNDLED):
        model = CrystalRegressor(unrelaxed=True, learner="network", n_epochs=2, pbar=False)
        model.fit(structures, energies * (-3) ** number)
        model.save(folder / f"{name}.npz", {"description": f"a small {name}", "target": name, "only_crystals": True})
    formulas = [structure.formula for structure in structures] + ["SrTiO3", "CaZrO3", "BaO", "NaCl", "KBr"]
    numbers, values = Hull(formulas, [*energies, -3.5, -3.6, -2.8, -2.1, -2.0]).to_arrays()
    np.savez(loading.hull_path(folder / "formation_energy.npz"), numbers=numbers, values=values, error=0.02)
    return folder


@pytest.fixture
def bundled(small_models, monkeypatch):
    monkeypatch.setattr(loading, "FOLDER", small_models)
    return small_models
