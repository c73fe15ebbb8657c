"""The representations' short names, and the featurizer and model behind each."""

from typing import Any

import periodic_cm

from ..featurizers.registry import STRUCTURE_FEATURIZERS, featurizer_class

ENVIRONMENT = "environment"
NAMES = tuple(STRUCTURE_FEATURIZERS)


def make_featurizer(name: str, **options: Any) -> Any:
    """Return the featurizer with a short name. Options that are ``None`` keep their defaults."""
    featurizer = featurizer_class(name)()
    given = {option: value for option, value in options.items() if value is not None}
    if unknown := given.keys() - featurizer.get_params().keys():
        raise ValueError(f"the {name} featurizer has no option {', '.join(sorted(unknown))}")
    return featurizer.set_params(**given)


def make_model(name: str, disorder: str = "error", extensive: bool = False, seed: int = 0) -> Any:
    """Return an unfitted model from structures to a property: ``CrystalRegressor``, or a matrix with ``KRR``."""
    if name == ENVIRONMENT:
        return periodic_cm.CrystalRegressor(disorder=disorder, extensive=extensive, random_state=seed, pbar=False)
    if extensive:
        raise ValueError(f"only the {ENVIRONMENT} model has the extensive option; or give a target per atom")
    from sklearn.pipeline import make_pipeline

    return make_pipeline(make_featurizer(name, disorder=disorder), periodic_cm.KRR())


def first_step(model: Any) -> Any:
    """Return the part of a model that reads structures."""
    return model.steps[0][1] if hasattr(model, "steps") else model
