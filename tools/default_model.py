"""Rebuild the model that ``periodic-cm predict`` uses by default: ``python -m tools.default_model``."""

from pathlib import Path

from periodic_cm.datasets import load_mp3938
from periodic_cm.models.model_file import save
from periodic_cm.workflows.prediction import DEFAULT_MODEL
from periodic_cm.workflows.representations import ENVIRONMENT, make_model

TARGET = "formation_energy_per_atom"


def main() -> None:
    crystals, path = load_mp3938(), Path(__file__).parents[1] / "data" / DEFAULT_MODEL
    model = make_model(ENVIRONMENT).set_params(pbar=None).fit(crystals["structure"], crystals[TARGET])
    description = (
        f"formation energy in eV/atom, learned from {len(crystals):,} Materials Project crystals (DFT, about 2015)"
    )
    save(model, path, metadata={"description": description, "target": TARGET, "only_crystals": True})
    print(f"Wrote {path}, {path.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
