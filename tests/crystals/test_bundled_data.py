"""The bundled data, and the featurizers on the paper's crystals."""

import numpy as np
import pytest
import spglib

from periodic_cm import KRR, CoulombMatrix, EwaldSumMatrix, ExtendedCoulombMatrix, SineMatrix
from periodic_cm.datasets import load_qm7, standard_split
from periodic_cm.geometry.objects import read_batch
from periodic_cm.geometry.primitive import primitive_cells
from tests.featurizers.samples import FEATURIZERS, change, disguised


def test_crystals(mp3938):
    assert list(mp3938.columns) == ["material_id", "formula", "structure", "formation_energy_per_atom", "e_above_hull"]
    assert len(mp3938) == 3938
    assert len({z for crystal in mp3938.structure for z in crystal.atomic_numbers}) == 86
    assert mp3938.structure.map(len).agg(["min", "max", "sum"]).tolist() == [1, 25, 46488]


def test_standard_split():
    train, test = standard_split(3938, 2)
    assert (len(train), len(test)) == (3000, 938)
    assert [*train, *test] == list(np.random.default_rng(2).permutation(3938))


@pytest.fixture(scope="module")
def hard_cases(mp3938):
    """The crystals with the most tied rows, those that are not primitive, and every 20th of the rest."""
    crystals = mp3938.structure
    matrices = SineMatrix("matrix", cell="given").transform(crystals)[:, 0]
    ties = [(np.diff(np.sort(np.linalg.norm(m, axis=1))) < 1e-6).sum() for m in matrices]
    batch = read_batch(list(crystals))
    folded = np.flatnonzero(batch.sizes != primitive_cells(batch)[0].sizes)
    originals = crystals.iloc[np.unique([*np.argsort(ties)[-150:], *folded, *range(0, 3938, 20)])].tolist()
    rng = np.random.default_rng(0)
    return originals, [disguised(crystal, rng) for crystal in originals]


@pytest.mark.parametrize(
    "featurizer",
    [*(make() for make in FEATURIZERS), EwaldSumMatrix("eigenvalues"), ExtendedCoulombMatrix(layout="cells")],
    ids=str,
)
def test_one_crystal_one_vector(hard_cases, featurizer):
    originals, versions = hard_cases
    assert change(featurizer.fit_transform(originals), featurizer.transform(versions)).max() < 1e-6


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_primitive_cells_agree_with_spglib(hard_cases):
    originals, versions = hard_cases
    sizes = primitive_cells(read_batch(versions))[0].sizes
    for crystal, size in zip(originals, sizes, strict=True):
        cell = crystal.lattice.matrix, crystal.frac_coords, crystal.atomic_numbers
        loose, strict = (len(spglib.find_primitive(cell, symprec)[2]) for symprec in (0.02, 0.002))
        assert loose <= size <= strict


@pytest.mark.parametrize(
    ("kind", "sigma", "low", "high"), [(SineMatrix, 4e4, 0.34, 0.40), (EwaldSumMatrix, 1e5, 0.44, 0.54)]
)
def test_error_of_the_paper(mp3938, kind, sigma, low, high):
    features, y = kind.from_preset("faber2015").fit_transform(mp3938.structure), mp3938.formation_energy_per_atom.values
    train, test = standard_split(len(y), 0)
    predicted = KRR(sigma=sigma, alpha=1e-4).fit(features[train], y[train]).predict(features[test])
    assert low < np.abs(predicted - y[test]).mean() < high


def test_error_of_the_paper_on_qm7():
    qm7 = load_qm7()
    assert len(qm7) == 7101
    features, y = CoulombMatrix().fit_transform(qm7.structure), qm7.atomization_energy_per_atom.values
    train, test = standard_split(len(y), 0)
    predicted = KRR(sigma=2.5e3, alpha=1e-6).fit(features[train], y[train]).predict(features[test])
    assert np.abs(predicted - y[test]).mean() < 0.02


@pytest.mark.parametrize("cell", ["primitive", "given"])
@pytest.mark.parametrize("kind", [CoulombMatrix, SineMatrix, EwaldSumMatrix])
def test_eigenvalues_of_every_crystal_are_lapacks(mp3938, kind, cell):
    spectra = kind("eigenvalues", cell=cell).fit_transform(mp3938.structure)
    matrices = kind("matrix", cell=cell).transform(mp3938.structure)[:, 0]
    for spectrum, matrix in zip(spectra, matrices, strict=True):
        assert abs(np.sort(spectrum[: len(matrix)]) - np.linalg.eigvalsh(matrix)).max() <= 1e-12 * abs(spectrum[0])
    assert (np.diff(abs(spectra)) <= 1e-6 * abs(spectra[:, :1])).all()
