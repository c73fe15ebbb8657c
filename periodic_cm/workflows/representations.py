"""The representations' short names, and the featurizer and model behind each."""

from typing import Any

import periodic_cm

from ..featurizers.registry import STRUCTURE_FEATURIZERS, featurizer_class

ENVIRONMENT = "environment"
NAMES = tuple(STRUCTURE_FEATURIZERS)
KINDS = NUMBERS, CLASSES, SITES = "numbers", "classes", "sites"


def make_featurizer(name: str, **options: Any) -> Any:
    """Return the featurizer with a short name. Options that are ``None`` keep their defaults."""
    featurizer = featurizer_class(name)()
    given = {option: value for option, value in options.items() if value is not None}
    if unknown := given.keys() - featurizer.get_params().keys():
        raise ValueError(f"the {name} featurizer has no option {', '.join(sorted(unknown))}")
    return featurizer.set_params(**given)


def make_model(
    name: str,
    disorder: str = "error",
    extensive: bool = False,
    seed: int = 0,
    unrelaxed: bool = False,
    kind: str = NUMBERS,
) -> Any:
    """Return an unfitted model from structures to targets of one of the ``KINDS``."""
    if extensive and kind != NUMBERS:
        raise ValueError(f"the extensive option is for one number for each structure, and the target holds {kind}")
    if unrelaxed and kind == SITES:
        raise ValueError("the unrelaxed option is not for a target that has a value for each site")
    if name == ENVIRONMENT:
        options: dict[str, Any] = {"disorder": disorder, "unrelaxed": unrelaxed, "random_state": seed, "pbar": False}
        if kind == CLASSES:
            return periodic_cm.CrystalClassifier(**options)
        return periodic_cm.CrystalRegressor(extensive=extensive, per_site=kind == SITES, **options)
    if extensive:
        raise ValueError(f"only the {ENVIRONMENT} model has the extensive option; or give a target per atom")
    if unrelaxed:
        raise ValueError(f"only the {ENVIRONMENT} model has the unrelaxed option")
    if kind != NUMBERS:
        raise ValueError(f"only the {ENVIRONMENT} model learns a target that holds {kind}")
    from sklearn.pipeline import make_pipeline

    return make_pipeline(make_featurizer(name, disorder=disorder), periodic_cm.KRR())


def first_step(model: Any) -> Any:
    """Return the part of a model that reads structures."""
    return model.steps[0][1] if hasattr(model, "steps") else model
