"""The figures' content."""

import numpy as np
import pandas as pd
import pytest

from periodic_cm import CrystalRegressor
from periodic_cm.workflows import evaluate_table, learning_curve, plot_learning_curve, plot_map
from periodic_cm.workflows.parity import draw_evaluation, name_and_unit

from ..cli.test_tasks import CRYSTALS, TABLE


@pytest.mark.parametrize(
    ("column", "name", "unit"),
    [
        ("gap (eV)", "gap", "eV"),
        ("Density [g/cm³]", "Density", "g/cm³"),
        ("e_form_ev_per_atom", "e form", "eV/atom"),
        ("K_GPa", "K", "GPa"),
        ("Tc in K", "Tc", "K"),
        ("log10(K_VRH)", "log10(K VRH)", ""),
        ("log10(K)", "log10(K)", ""),
        ("band_gap", "band gap", ""),
    ],
)
def test_units_come_from_names(column, name, unit):
    assert name_and_unit(column) == (name, unit)


def test_the_parity_plot_has_units_and_the_held_out_points(tmp_path):
    TABLE.to_csv(tmp_path / "t.csv")
    evaluation = evaluate_table(tmp_path / "t.csv", "density", model="sine")
    (axes,) = draw_evaluation(evaluation, ["g/cm³"]).axes
    assert (axes.get_title(), axes.get_ylabel()) == ("", "Predicted density (g/cm³)")
    np.testing.assert_allclose(axes.collections[0].get_offsets(), evaluation.rows[["target", "prediction"]])


def test_a_map_keeps_like_crystals_together():
    model = CrystalRegressor(n_metrics=1, n_steps=5).fit(CRYSTALS, TABLE.density)
    points = pd.DataFrame(plot_map(model, CRYSTALS, TABLE.density).axes[0].collections[0].get_offsets().data)
    assert points.groupby(TABLE.metal).var().mean().sum() < 0.5 * points.var().sum()
    assert {text.get_text() for text in plot_map(model, CRYSTALS, TABLE.metal).legends[0].texts} == {"Li", "K", "Cs"}


def test_a_learning_curve_falls_below_the_constant_guess():
    curve = learning_curve(CrystalRegressor(n_metrics=1, n_steps=5), CRYSTALS, TABLE.density, sizes=[2, 16])
    assert curve.error[1] < min(curve.error[0], curve.baseline[1] / 2)
    np.testing.assert_allclose(plot_learning_curve(curve).axes[0].lines[0].get_xydata(), curve[["rows", "error"]])
