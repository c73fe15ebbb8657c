"""The package's own table of the elements."""

import hashlib
import subprocess
import sys

import numpy as np

from periodic_cm.descriptors.sites import elements


def test_the_values_that_saved_models_depend_on_are_unchanged():
    text = "\n".join(",".join(row) for row in [elements._HEADER, *elements._ROWS])
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "0a895ff879cb28ce"


def test_radius_electronegativity_charge_and_valence_of_oxygen():
    np.testing.assert_allclose(elements.element_table()[7, elements.RADIUS :], [0.66, 3.44, 2, 6])


def test_the_table_needs_no_matminer():
    program = f"import sys; sys.modules['matminer'] = None; from {elements.__name__} import *; element_table()"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
