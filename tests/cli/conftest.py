import io
import shlex

import pandas as pd
import pytest
from click.testing import CliRunner

from periodic_cm.cli import main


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
