from functools import partial

import numpy as np
import pytest
from scipy import signal, stats

from periodic_cm.spins import sample_conserved, sample_gauge, sample_ising
from periodic_cm.spins.sampling.chains import autocorrelation_time

from . import naive

TC = 2 / np.log(1 + np.sqrt(2))
metropolis = partial(sample_ising, method="metropolis")
ISING = [sample_ising, metropolis]
SAMPLERS = [*ISING, sample_conserved, sample_gauge]


def draw(sampler, *arguments, **options):
    return np.stack(sampler(*arguments, random_state=0, **options).spins)


def assert_mean(values, exact):
    assert abs(values.mean() - exact) < 4 * stats.sem(values)


def assert_distribution(spins, weights):
    """A χ² test over every state, with the rare states pooled."""
    counts = np.bincount(naive.state_numbers(spins), minlength=len(weights))
    expected = len(spins) * weights / weights.sum()
    assert not counts[weights == 0].any()
    common = expected >= 5
    if expected[~common].any():
        counts, expected = (np.append(values[common], values[~common].sum()) for values in (counts, expected))
    assert stats.chisquare(counts[expected > 0], expected[expected > 0]).pvalue > 1e-4


@pytest.mark.parametrize("sampler", ISING)
@pytest.mark.parametrize(("shape", "temperature"), [((3, 3), 3), ((2, 4), 2), ((7,), 1), ((2, 2, 2), 6), ((2, 3), 1e6)])
def test_ising_states_follow_boltzmann(sampler, shape, temperature):
    weights = np.exp(-naive.ising_energy(naive.all_states(shape)) / temperature)
    assert_distribution(draw(sampler, shape, temperature, 20_000, spacing=10), weights)


@pytest.mark.parametrize(("shape", "temperature"), [((4, 4), 1.5), ((8,), 1), ((2, 2, 2), 4), ((2, 2), np.inf)])
def test_conserved_states_follow_boltzmann(shape, temperature):
    states = naive.all_states(shape)
    weights = np.exp(-naive.ising_energy(states) / temperature) * (states.reshape(len(states), -1).sum(1) == 0)
    assert_distribution(draw(sample_conserved, shape, temperature, 20_000, spacing=10), weights)


@pytest.mark.parametrize("temperature", [0, 1, 3, np.inf])
def test_gauge_states_follow_boltzmann(temperature):
    excitation = (1 - naive.plaquettes(naive.all_states((2, 2, 3)))).sum((1, 2))
    weights = np.exp(-excitation / temperature) if temperature else 1.0 * (excitation == 0)
    assert_distribution(draw(sample_gauge, (2, 3), temperature, 60_000), weights)


@pytest.mark.parametrize(
    ("temperature", "energy", "m2", "conserved"),
    [(2, -1.755380, 0.868922, -0.577856), (TC, -1.565624, 0.761359, -0.492356), (3, -1.017070, 0.450988, -0.347928)],
)
def test_exact_averages_at_size_four(temperature, energy, m2, conserved):
    for sampler in ISING:
        spins = draw(sampler, 4, temperature, 20_000)
        assert_mean(naive.ising_energy(spins) / 16, energy)
        assert_mean(spins.mean((1, 2)) ** 2, m2)
    assert_mean(naive.ising_energy(draw(sample_conserved, 4, temperature, 20_000)) / 16, conserved)


@pytest.mark.parametrize("sampler", ISING)
def test_onsager(sampler):
    cold, hot = draw(sampler, 32, [2, 3], 600).reshape(2, -1, 32, 32)
    assert_mean(naive.ising_energy(cold) / 1024, -1.745565)
    assert_mean(naive.ising_energy(hot) / 1024, -0.817310)
    assert_mean(np.abs(cold.mean((1, 2))), (1 - np.sinh(1) ** -4) ** (1 / 8))


@pytest.mark.parametrize("sampler", [*ISING, sample_conserved])
def test_successive_samples_are_uncorrelated_at_the_transition(sampler):
    spins = draw(sampler, 12, TC, 2000)
    waves = np.abs(np.fft.fft2(spins)) ** 2
    for series in (naive.ising_energy(spins), waves[:, 0, 0] + waves[:, 0, 1] + waves[:, 1, 0]):
        assert abs(np.corrcoef(series[1:], series[:-1])[0, 1]) < 0.1


@pytest.mark.parametrize("sampler", [*ISING, sample_conserved])
def test_the_first_sample_is_equilibrated(sampler):
    firsts, later = draw(sampler, 8, [2.6] * 100, 1), draw(sampler, 8, 2.6, 2000)
    assert stats.ttest_ind(naive.ising_energy(firsts), naive.ising_energy(later)).pvalue > 1e-3


def test_autocorrelation_time_of_an_autoregressive_series():
    series = signal.lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=100_000))
    assert autocorrelation_time(series) == pytest.approx(0.5 * 1.8 / 0.2, rel=0.1)


@pytest.mark.parametrize("temperature", [0, 1e-300, 0.1])
def test_cold_samples_cover_the_ground_states(temperature):
    for sampler, energy, count in [(sample_ising, -72, 2), (metropolis, -72, 2), (sample_conserved, -48, 12)]:
        spins = draw(sampler, 6, temperature, 200)
        assert set(naive.ising_energy(spins)) == {energy}
        assert len(np.unique(spins, axis=0)) == count
    assert (naive.plaquettes(draw(sample_gauge, 6, temperature, 200)) == 1).all()


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_the_table(sampler):
    table = sampler(4, [3, 0, np.inf], 2)
    assert list(table.columns) == ["spins", "temperature"]
    assert table.temperature.tolist() == [3, 3, 0, 0, np.inf, np.inf]
    spins = np.stack(table.spins)
    assert (spins.dtype, set(spins.flat)) == (np.int8, {-1, 1})
    assert spins.shape == ((6, 2, 4, 4) if sampler is sample_gauge else (6, 4, 4))


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("seed", [int, np.random.default_rng, np.random.RandomState])
def test_seeds(sampler, seed):
    first, again, other = (np.stack(sampler(6, [2.5, 3], 5, seed(number)).spins) for number in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.parametrize("sampler", [sample_ising, sample_conserved])
def test_threads_do_not_change_the_samples(sampler):
    assert (draw(sampler, 6, [2, 3, 4], 9, n_jobs=1) == draw(sampler, 6, [2, 3, 4], 9, n_jobs=3)).all()


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *[((size, 2, 1), "size") for size in (1, -4, 4.5, "4", None, (4, 4, 4, 4), 10**6)],
        *[((4, temperatures, 1), "temperatures") for temperatures in (-1, np.nan, [], "hot", [[1, 2]], None)],
        *[((4, 2, count), "n_samples") for count in (0, -1, 2.5, None)],
        ((1000, 2, 10**6), "GB of memory"),
    ],
)
def test_bad_arguments(sampler, arguments, message):
    with pytest.raises(ValueError, match=message):
        sampler(*arguments)


def test_each_model_refuses_what_it_cannot_sample():
    with pytest.raises(ValueError, match="even"):
        sample_conserved(5, 2, 1)
    with pytest.raises(ValueError, match="two-dimensional"):
        sample_gauge((4, 4, 4), 2, 1)
    with pytest.raises(ValueError, match="method"):
        sample_ising(4, 2, 1, method="heat bath")
