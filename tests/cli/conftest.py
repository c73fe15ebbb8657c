import io
import shlex
from functools import partial
from types import SimpleNamespace

import pandas as pd
import pytest
from click.testing import CliRunner

import periodic_cm
from periodic_cm.cli import main
from periodic_cm.workflows import representations


@pytest.fixture
def quick(monkeypatch):
    """Shorten the commands' training."""
    names = "CrystalRegressor", "CrystalClassifier"
    short = {name: partial(getattr(periodic_cm, name), n_metrics=1, n_steps=5, n_epochs=2) for name in names}
    monkeypatch.setattr(representations, "periodic_cm", SimpleNamespace(**short, KRR=periodic_cm.KRR))


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command line in an empty folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.output
        result.table = lambda: pd.read_csv(io.StringIO(result.stdout), dtype={"id": str}, float_precision="round_trip")
        return result

    return run
