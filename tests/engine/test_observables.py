import numpy as np
import pytest
from support.jobs import run_on

import distlangevin
from distlangevin.errors import InputError
from distlangevin.report.rebuilt import Rebuilt
from distlangevin.tracing.formulas import compiled_number

CONFIG = {
    "steps": 40,
    "graph": {"kind": "ring", "nodes": 700},  # three tiles
    "objective": {"kind": "quadratic", "dim": 3},
    "dynamics": {"step": 0.01, "sigma": 0.5},
    "record": {"every": 5, "states_every": 5, "probe": False},
}
FUNCTIONS = {
    "square": lambda x: (x * x).sum(axis=1),
    "right": lambda x: x[:, -1] > 0.1,
    "median": lambda x: np.median(x, axis=1),
    "product": lambda x: x[0] * x[1],
}
SOURCE = """
from numpy.linalg import norm

def _helper(x):
    return x[:, 0]

def first(x):
    return _helper(x)

def radius(x):
    return norm(x, axis=1)
"""


def recording(config=CONFIG, **keys):
    return config | {"record": config["record"] | keys}


def assert_columns_match(result):
    x, series = result.trajectory["x"].to_numpy(), result.columns
    expected = {
        "square": (x**2).sum(axis=2),
        "right": x[:, :, 2] > 0.1,
        "median": np.median(x, axis=2),
        "product": x[:, :, 0] * x[:, :, 1],
        **{f"mean_{k}": x[:, :, k] for k in range(3)},
    }
    for name, values in expected.items():
        np.testing.assert_allclose(series[name], values.mean(axis=1), rtol=1e-11, atol=1e-14, err_msg=name)


def test_columns_are_means_over_the_particles_and_leave_the_run_alone():
    result = distlangevin.run(recording(observables=FUNCTIONS, mean=True))
    assert_columns_match(result)
    assert np.array_equal(result.state, distlangevin.run(CONFIG).state)


def test_common_functions_compile():
    compiles = {name: compiled_number(function, 3) is not None for name, function in FUNCTIONS.items()}
    assert compiles == {"square": True, "right": True, "median": False, "product": False}


def test_they_resume_on_other_ranks_with_no_further_reduction(tmp_path):
    config, folder = recording(observables=FUNCTIONS, mean=True), tmp_path / "run"
    level = distlangevin.run(config).columns["square"][4:6].mean()
    crossing = config | {"stop": {"above": {"square": level}}}
    distlangevin.run(config | {"steps": 15}, folder)
    jobs = [(config, {"output": folder, "resume": True}), config, CONFIG, crossing]
    resumed, whole, plain, stopped = run_on(2, jobs, tmp_path)
    assert_columns_match(resumed)
    collectives = [each.summary["ledger"]["statistics"]["collectives"] for each in (whole, plain)]
    assert collectives[0] == collectives[1]
    first = whole.columns["step"][np.argmax(whole.columns["square"] >= level)]
    assert 0 < first < 40 and (stopped.summary["status"], stopped.summary["steps"]) == ("crossed", first)
    changed = recording(observables=FUNCTIONS | {"right": lambda x: x[:, 0]}, mean=True) | {"steps": 50}
    with pytest.raises(InputError):
        distlangevin.run(changed, folder, resume=True)


def test_a_file_gives_its_own_public_functions_and_a_report_never_runs_it(tmp_path):
    source = tmp_path / "watch.py"
    source.write_text(SOURCE + f"open({str(tmp_path / 'loaded')!r}, 'w').close()\n")
    small = CONFIG | {"graph": {"kind": "ring", "nodes": 6}}
    result = distlangevin.run(recording(small, observables=source), tmp_path / "run")
    chosen = distlangevin.run(recording(small, observables={"radius": source}))
    assert set(result.columns) - set(chosen.columns) == {"first"}
    assert result.columns["first"][-1] == pytest.approx(result.state[:, 0].mean())
    assert chosen.columns["radius"][-1] == pytest.approx(np.linalg.norm(result.state, axis=1).mean())
    (tmp_path / "loaded").unlink()
    distlangevin.predict(Rebuilt(result).for_prediction(5))
    assert not (tmp_path / "loaded").exists()


@pytest.mark.thorough
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_the_order_parameter_is_the_length_of_the_mean_phase(dtype):
    config = recording(observables={"right": FUNCTIONS["right"]}) | {"interaction": {"kind": "kuramoto"}}
    result = distlangevin.run(config | {"dtype": dtype})
    x = result.trajectory["x"].to_numpy().astype(float)
    np.testing.assert_allclose(result.columns["order_parameter"], np.abs(np.exp(1j * x).mean(axis=1)).mean(axis=1))
    np.testing.assert_allclose(result.columns["right"], (x[:, :, 2] > 0.1).mean(axis=1))


@pytest.mark.parametrize(
    ("stop", "time"),
    [
        ({"below": {"mean_0": 0.5}}, np.log(2)),
        ({"above": {"mean_1": -0.25}}, np.log(4)),
        ({"below": {"mean_0": 0.5}, "above": {"mean_1": -0.25}}, np.log(4)),
        ({"below": {"mean_0": 0.5}, "distance": 2 / 9}, np.log(3)),
    ],
)
def test_a_run_stops_once_every_level_and_limit_holds(stop, time):
    """Every particle follows x = (1, -1, 0) exp(-t)."""
    objective = {"kind": "quadratic", "matrix": (np.eye(3) / 2**0.5).tolist()}
    config = {"steps": 2000, "graph": {"kind": "ring", "nodes": 4}, "objective": objective, "stop": stop}
    config |= {"dynamics": {"step": 0.001}, "init": np.tile([1.0, -1.0, 0.0], (4, 1))}
    summary = distlangevin.run(config).summary
    assert summary["status"] == "crossed" and summary["final"]["time"] == pytest.approx(time, abs=0.002)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"record.observables": {"a": lambda x: x}}, r"one number for each particle.*\(4, 3\)"),
        ({"record.observables": {"a": lambda x: 1 / 0}}, "ZeroDivisionError"),
        ({"record.observables": {"a": lambda x: np.exp(1j * x[:, 0])}}, "real numbers"),
        ({"record.observables": {"a": lambda x: x[:, 0] - x[:, 0].mean()}}, "own row alone"),
        ({"record.observables": {"loss": FUNCTIONS["square"]}}, "already the name of a column"),
        ({"record.observables": {"a,b": FUNCTIONS["square"]}}, "letters, digits"),
        ({"record.observables": "absent.py"}, "absent.py"),
        ({"record.mean": True, "objective": {"kind": "zero", "dim": 1001}}, "1,000 columns"),
        ({"stop.above": {"mean_3": 1.0}}, "mean_0 to mean_2"),
        ({"stop.above": {"sqare": 1.0}, "record.observables": FUNCTIONS}, "Did you mean 'square'"),
        ({"stop.above": {"mean_0": 1.0}, "stop.below": {"mean_0": -1.0}}, "both above and below"),
    ],
)
def test_refusals_name_the_cause(changes, cause):
    with pytest.raises(InputError, match=cause):
        distlangevin.run(CONFIG, set=changes)
