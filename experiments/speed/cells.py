"""The fitted models, ``PredictedProperties`` and ``SiteEnvironment`` on one structure of 2 to 2000 sites."""

from collections.abc import Iterator
from functools import partial

from periodic_cm import PredictedProperties, SiteEnvironment

from .inputs import crystals
from .predictions import fitted_models
from .timing import Call, Row, beside


def run(quick: bool) -> Iterator[Row]:
    models = fitted_models(quick)
    for n in (2, 20) if quick else (2, 20, 200, 2000):
        crystal = crystals([n])[0]
        calls: dict[str, Call] = {name: partial(model.assess, [crystal]) for name, model in models.items()}
        calls["PredictedProperties"] = partial(PredictedProperties().featurize, crystal)
        calls["SiteEnvironment"] = partial(SiteEnvironment().featurize_sites, crystal)
        for name, call in calls.items():
            yield beside(f"{name}, {n} sites", call, None, budget=0.1)
