"""How much the vectors of all 3938 crystals change when they are saved differently: python -m tests.crystals.survey"""

import numpy as np

from periodic_cm.datasets import load_mp3938
from tests.featurizers.samples import FEATURIZERS, change, disguised, rounded

JUMP = 3e-3  # More than rounding alone explains.

if __name__ == "__main__":
    crystals, rng = list(load_mp3938().structure), np.random.default_rng(0)
    exact = [disguised(crystal, rng) for crystal in crystals]
    coarse = {decimals: [rounded(crystal, rng, decimals) for crystal in crystals] for decimals in (5, 4)}
    for kind in FEATURIZERS:
        featurizer = kind()
        vectors = featurizer.fit_transform(crystals)
        print(f"{kind.__name__}: exact transformations {change(vectors, featurizer.transform(exact)).max():.1e}")
        for decimals, versions in coarse.items():
            changes = change(vectors, featurizer.transform(versions))
            print(f"  {decimals} decimals: median {np.median(changes):.1e}, {(changes > JUMP).sum()} over {JUMP:g}")
