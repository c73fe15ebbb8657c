"""Write the sample files of the current model format. Run it once for a new format, and keep the older files."""

from pathlib import Path

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from periodic_cm import KRR, CrystalRegressor, EnvironmentFingerprint
from periodic_cm.datasets import load_mp3938
from periodic_cm.models.model_file import save
from periodic_cm.models.storage.archive import FORMAT

from ..featurizers.samples import formaldehyde, perovskite, rock_salt, triclinic

QUERIES = [rock_salt(), perovskite(), triclinic(), formaldehyde()]

if __name__ == "__main__":
    rows = load_mp3938().sample(12, random_state=0)
    for name, model in {
        "regressor": CrystalRegressor(n_metrics=1, n_steps=3),
        "pipeline": make_pipeline(EnvironmentFingerprint(), StandardScaler(), KRR()),
    }.items():
        predicted = np.array(
            model.fit(rows.structure, rows.formation_energy_per_atom).predict(QUERIES, return_std=True)
        )
        save(model, Path(__file__).with_name(f"format{FORMAT}_{name}.npz"), {"predicted": predicted})
