"""The site network: its bonds, messages and gradients against slow, obvious versions, and its checkpoints."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymatgen.core import Lattice, Structure
from scipy.special import eval_legendre

from periodic_cm import CrystalRegressor
from periodic_cm.descriptors.sites import bonds as bonding
from periodic_cm.descriptors.sites.elements import RADIUS, element_table
from periodic_cm.descriptors.sites.features import LABELS
from periodic_cm.models.crystal import graphs as graph_module
from periodic_cm.models.crystal.network import checkpoint, training
from periodic_cm.models.crystal.network.architecture import backward, forward, random_weights, weight_shapes
from periodic_cm.models.crystal.network.learner import Networks
from periodic_cm.models.crystal.network.messages import ANGULAR
from periodic_cm.models.crystal.sites import STEP

from ..featurizers.samples import disguised, formaldehyde, perovskite, rock_salt, triclinic
from .conftest import quick

SHAPES = weight_shapes(len(LABELS), 2, 8, ANGULAR + 4, 2)


def graphs_of(structures):
    return CrystalRegressor().describe(structures).graphs


@pytest.fixture(scope="module")
def networks():
    rng, count = np.random.default_rng(0), len(LABELS)
    weights = {
        k: w + np.float32(0.1) * rng.standard_normal(w.shape, "f") for k, w in random_weights(SHAPES, rng).items()
    }
    return Networks(np.zeros(count, "f"), np.full(count, STEP / 2, "f"), [weights], np.eye(8, dtype="f"))


def outputs(networks, structures):
    graphs = graphs_of(structures)
    return graphs.means(networks.site_values(graphs, 1)[0][0])


def test_merged_bonds_hold_the_weights_and_angles_of_pymatgens_neighbors():
    crystal = triclinic()
    graphs, radii = graphs_of([crystal]), element_table()[np.array(crystal.atomic_numbers) - 1, RADIUS]
    for given_site, site in graphs.species:
        reach = bonding.cutoffs(graphs.features[site, LABELS.index("nearest distance")] * STEP)
        neighbors = crystal.get_neighbors(crystal[given_site], reach)
        r, vectors = (
            np.array([n.nn_distance for n in neighbors]),
            [n.coords - crystal[given_site].coords for n in neighbors],
        )
        stretch = r / (radii[given_site] + radii[[n.index for n in neighbors]])
        weights = (1 - (r / reach) ** 4) ** 2 * np.minimum(1, stretch**-1.5)
        cosines = np.inner(vectors, vectors) / np.outer(r, r)
        bonds = graphs.bonds[graphs.bond_offsets[site] : graphs.bond_offsets[site + 1]]
        for degree in range(4):  # The addition theorem.
            power = (bonds[:, degree**2 : (degree + 1) ** 2].sum(axis=0) ** 2).sum()
            assert power == pytest.approx(weights @ eval_legendre(degree, cosines) @ weights, rel=1e-4, abs=1e-5)
        assert bonds[:, 0] @ np.exp(bonds[:, bonding.LOG_STRETCH]) == pytest.approx(weights @ stretch, rel=1e-5)


@pytest.mark.parametrize("name", SHAPES)
def test_gradients_against_finite_differences(networks, name):
    rng, weights = np.random.default_rng(1), networks.members[0]
    inputs = networks.inputs(graphs_of([triclinic(), perovskite(), formaldehyde()]), np.arange(3))[0]
    by_outputs = rng.standard_normal((len(inputs.features), 2), "f")
    states = forward(weights, inputs, tape := [])[1]
    gradient = backward(weights, inputs, tape, states, by_outputs)[name]
    # Partly along the gradient, so that the change stands clear of single precision's rounding.
    step = 1e-3 * (gradient / np.sqrt(np.mean(gradient**2)) + rng.standard_normal(gradient.shape, "f"))
    up, down = (
        np.vdot(forward(weights | {name: weights[name] + s}, inputs)[0].astype(float), by_outputs)
        for s in (step, -step)
    )
    assert np.vdot(gradient, step) == pytest.approx((up - down) / 2, rel=1e-2)


@pytest.mark.compiled
@given(seed=st.integers(0, 1000))
def test_outputs_do_not_depend_on_cell_order_or_orientation(networks, seed):
    crystals, rng = [triclinic(), perovskite(), rock_salt()], np.random.default_rng(seed)
    assert outputs(networks, [disguised(c, rng) for c in crystals]) == pytest.approx(
        outputs(networks, crystals), abs=2e-5
    )


@pytest.mark.compiled
def test_merging_sites_changes_nothing_even_far_from_a_defect(networks, monkeypatch):
    chain = Structure(Lattice.tetragonal(2.8, 3.0), ["Cu"], [[0, 0, 0]]) * [1, 1, 20]
    chain.translate_sites([0], [0, 0, 0.02])
    merged, count = outputs(networks, [chain, perovskite() * 2]), len(graphs_of([chain]).weights)
    monkeypatch.setattr(graph_module, "_group", lambda f, _, keys, order, offsets: (*[np.arange(len(f))] * 2, offsets))
    assert count < len(graphs_of([chain]).weights) == 20
    assert merged == pytest.approx(outputs(networks, [chain, perovskite() * 2]), abs=2e-5)


@pytest.mark.compiled
def test_outputs_are_continuous_as_symmetry_breaks_and_bonds_fade(networks):
    path = [perovskite().copy() for _ in range(400)]
    for crystal, shift in zip(path, np.linspace(0, 1, len(path)) ** 2 * 0.5, strict=True):
        crystal.translate_sites([1], [shift, 0, 0], frac_coords=False)
    curve = outputs(networks, path)
    assert np.abs(np.diff(curve, 2, axis=0)).max() < 1e-3 * np.ptp(curve, axis=0).max() + 5e-5


def test_a_killed_fit_resumes_to_the_same_model(small, tmp_path, monkeypatch):
    X, y, path = small[0][:60], small[1][:60], tmp_path / "state"
    expected = quick(learner="network", n_epochs=10).fit(X, y).predict(X, return_std=True)
    steps, step = [], training._Run._step

    def counted(run, *arguments):
        if steps == [None] * 50:
            steps.append("killed")
            raise KeyboardInterrupt
        steps.append(None)
        step(run, *arguments)

    monkeypatch.setattr(training._Run, "_step", counted)
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr("periodic_cm.models.crystal.training_set._SLICE", -1)
    model = quick(learner="network", n_epochs=10, n_jobs=1)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y, checkpoint=path)
    assert np.array(model.fit(X, y, checkpoint=path).predict(X, return_std=True)) == pytest.approx(
        np.array(expected), abs=1e-3
    )
    assert len(steps) < 50 + 25 and not path.exists()


def test_another_file_is_not_overwritten_by_a_checkpoint(small, tmp_path):
    (path := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="not a checkpoint"):
        quick(learner="network").fit(small[0][:20], small[1][:20], checkpoint=path)
    assert path.read_text() == "mine"
