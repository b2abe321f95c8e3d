import pickle

import numpy as np
import pytest

import distlangevin
from distlangevin import InputError
from distlangevin.report.style import new_figure, save_figure
from distlangevin.results.curves import MOST_POINTS

SAMPLING = {
    "steps": 80_000,
    "graph": {"kind": "ring", "nodes": 4},
    "objective": {"kind": "double_well", "dim": 1},
    "dynamics": {"step": 0.01},
    "record": {"every": 1000, "states_every": 200},
}


@pytest.fixture
def ax():
    return new_figure()[1]


def test_a_result_plots_its_own_columns_on_given_axes(averaging, ax):
    result = averaging()
    assert result.plot("consensus_error", "edge_messages", ax, color="red") is ax
    (line,) = ax.lines
    np.testing.assert_array_equal(line.get_xdata(), 16 * np.arange(0, 61, 10))
    np.testing.assert_array_equal(line.get_ydata(), result.series["consensus_error"])
    assert (ax.get_xlabel(), ax.get_yscale(), line.get_color()) == ("edge messages", "log", "red")


def test_one_rank_has_no_message_axis(averaging, ax):
    result = averaging()
    assert result.plot(ax=ax).get_xlabel() == "rounds"
    with pytest.raises(InputError, match="ranks=4"):
        result.plot(x="mpi_messages", ax=ax)
    with pytest.raises(InputError, match="Did you mean 'consensus_error'"):
        result.plot("consensus", ax=ax)


def test_seeds_make_a_band_and_other_keys_make_curves(averaging, ax):
    runs = [averaging(seed=seed, **{"graph.kind": kind}) for kind in ("ring", "star") for seed in range(3)]
    distlangevin.plot(runs, y="consensus_error", ax=ax)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["ring", "star"]
    errors = np.array([result.columns["consensus_error"] for result in runs[:3]])
    np.testing.assert_allclose(ax.lines[0].get_ydata(), errors.mean(axis=0))
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {*errors.min(axis=0), *errors.max(axis=0)}


def test_a_mean_ends_with_the_shortest_trial(averaging, ax):
    distlangevin.plot({"a": [averaging(steps=30), averaging(seed=1)]}, y="consensus_error", ax=ax)
    assert [list(line.get_xdata()) for line in ax.lines] == [[0, 10, 20, 30], [30, 40, 50, 60]]


def test_a_long_series_is_thinned_to_points_that_it_has(averaging, ax):
    result = averaging(steps=20_000, **{"record.every": 1, "dynamics.sigma": 0.1})
    steps, errors = result.plot("consensus_error", ax=ax).lines[0].get_data()
    assert len(steps) <= MOST_POINTS and (steps[0], steps[-1]) == (0, 20_000)
    np.testing.assert_array_equal(errors, result.columns["consensus_error"][steps.astype(int)])


def test_labels_stay_text(averaging, ax, tmp_path):
    result = averaging()
    distlangevin.plot({"$x^$": result, "_hidden": result}, y="consensus_error", ax=ax)
    assert len(ax.get_legend().get_texts()) == 2
    png, pdf = save_figure(ax.figure, tmp_path / "a.b")
    assert png.read_bytes().startswith(b"\x89PNG") and pdf.read_bytes().startswith(b"%PDF")


def test_a_result_shows_itself(averaging, tmp_path):
    result = averaging(tmp_path / "<script>")
    assert "8 particles (ring), 1 rank; finished; step 60" in repr(result)
    assert "&lt;script&gt;" in result._repr_html_() and "<script>" not in result._repr_html_()


def test_endings_survive_pickling(averaging):
    for ending in (distlangevin.Diverged, distlangevin.Interrupted):
        assert pickle.loads(pickle.dumps(ending(averaging()))).result.summary["steps"] == 60


def test_conversions_hold_the_same_numbers(averaging, tmp_path):
    result = averaging(tmp_path, **{"record.states_every": 20})
    dataset, frame = result.to_xarray(), result.to_pandas()
    assert list(dataset["frame"]) == [0, 20, 40, 60] and list(dataset["step"]) == list(frame["step"])
    np.testing.assert_array_equal(dataset["x"].sel(frame=60), dataset["state"])
    spread = dataset["x"].sel(frame=20).var("particle").sum().item()
    assert spread == pytest.approx(dataset["consensus_error"].sel(step=20).item())


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_r_hat_across_trials_tells_mixing_from_sticking():
    arviz = pytest.importorskip("arviz")

    def r_hat(sigma):
        trials = [distlangevin.run(SAMPLING, set={"seed": seed, "dynamics.sigma": sigma}) for seed in range(4)]
        chains = distlangevin.to_arviz(trials)
        assert chains.posterior["x"].shape == (4, 201, 4, 1)
        np.testing.assert_array_equal(chains.posterior["x"][2, -1], trials[2].state)
        return arviz.rhat(chains)["x"].max().item()

    assert r_hat(1.5) < 1.1 < 1.5 < r_hat(0.05)


def test_only_independent_trials_are_chains(averaging):
    traced = {"record.states_every": 10}
    first = averaging(**traced)
    with pytest.raises(InputError, match="share a seed"):
        distlangevin.to_arviz([[first, first]])
    with pytest.raises(InputError, match="one setting"):
        distlangevin.to_arviz([first, averaging(seed=1, **traced, **{"graph.kind": "star"})])
    with pytest.raises(InputError, match="states_every"):
        averaging().to_arviz()


def test_trials_of_different_problems_are_warned_of(averaging):
    pytest.importorskip("arviz")
    keys = {"objective": {"kind": "quadratic", "dim": 2}, "dynamics.step": 0.001, "record.states_every": 10}
    with pytest.warns(UserWarning, match="its own quadratic"):
        distlangevin.to_arviz([averaging(seed=seed, **keys) for seed in range(2)])
