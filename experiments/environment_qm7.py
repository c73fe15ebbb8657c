"""CrystalRegressor on the atomization energies of QM7, with all the training molecules of the first split."""

from collections.abc import Sequence

import pandas as pd

from periodic_cm.datasets import KCAL_MOL_PER_EV

from .common.data import molecules
from .common.run import start
from .common.scoring import fitted
from .environment_accuracy import regressor


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv)
    data = molecules(run.quick)
    model, test = fitted(run, regressor(run, extensive=True), data, 0), data.split(0)[1]
    error = abs(model.predict(data.take(test)) - data.y[test]).mean() * KCAL_MOL_PER_EV
    table = pd.DataFrame([{"n_train": data.n_train, "n_test": len(test), "test_mae_kcal_mol": error}])
    print(table.to_string(index=False))
    run.save_table("environment_qm7", table)


if __name__ == "__main__":
    main()
