"""PyTorch and JAX models, against the compiled softmax and against the frameworks themselves."""

import sys

import numpy as np
import pytest
from scipy.sparse import csr_array
from support.jobs import python, run_on

import distlangevin
from distlangevin import InputError
from distlangevin.jit.views import rows
from distlangevin.objectives import model_keys
from distlangevin.objectives.kinds import OBJECTIVES

RANDOM = np.random.default_rng(0)
# With 37 features and 7 classes, the softmax kernels are those that its own tests compile.
FEATURES = RANDOM.normal(size=(150, 37))
LABELS = (FEATURES[:, :7] + RANDOM.normal(size=(150, 7))).argmax(axis=1)
NAMES = np.array(list("abcdefg"))[LABELS]
SOURCES = {
    "torch": """
from torch import nn

def model(rate=0.0):
    return nn.Sequential(nn.Flatten(), nn.Dropout(rate), nn.Linear(37, 7))

loss = nn.CrossEntropyLoss()
""",
    "jax": """
import jax

def init(key):
    return {"a": 0.1 * jax.random.normal(key, (7, 37)), "b": jax.numpy.zeros(7), "name": "linear"}

def model(parameters, features, key=None, rate=0.0):
    if key is not None and rate:
        features = features * jax.random.bernoulli(key, 1 - rate, features.shape) / (1 - rate)
    return features @ parameters["a"].T + parameters["b"]

def loss(output, target):
    return -jax.numpy.take_along_axis(jax.nn.log_softmax(output), target[:, None], axis=1)
""",
}


def config(steps=20, **objective):
    data = {"data": (FEATURES[:100], NAMES[:100]), "test_data": (FEATURES[100:], NAMES[100:]), "split": "dirichlet"}
    tables = {"graph": {"kind": "ring", "nodes": 4}, "dynamics": {"kind": "nids", "step": 0.1}}
    return {"steps": steps, "objective": data | objective, "record": {"every": 10}} | tables


@pytest.fixture(params=SOURCES)
def linear(request, tmp_path):
    """The keys of a linear classifier."""
    pytest.importorskip(request.param)
    (tmp_path / "linear.py").write_text(SOURCES[request.param])
    return {"kind": request.param, "source": tmp_path / "linear.py"}


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize(("batch", "form"), [(24, np.array), pytest.param(None, csr_array, marks=pytest.mark.thorough)])
def test_a_linear_model_takes_the_path_of_softmax(linear, batch, form, monkeypatch):
    """The shards are uneven, some shorter than a batch, and a pass over them takes several chunks."""
    monkeypatch.setattr(model_keys, "CHUNK_ROWS", 16)
    keys = {"batch": batch, "standardize": True, "reduction": "sum"}
    start = {"init": {"kind": "normal"}, "dynamics": {"kind": "nids", "step": 0.005}}
    expected = distlangevin.run(config(kind="softmax", intercept=True, **keys) | start)
    result = distlangevin.run(config(**linear, **keys) | start, data=(form(FEATURES[:100]), NAMES[:100]))
    np.testing.assert_allclose(result.state, expected.state, atol=1e-12)
    for column in ("loss", "loss_at_mean", "test_loss", "test_accuracy", "gradients"):
        np.testing.assert_allclose(result.columns[column], expected.columns[column], rtol=1e-12)


@pytest.mark.thorough
def test_dropout_is_keyed_by_particle_and_step_and_off_in_statistics(linear):
    section, keys = OBJECTIVES[linear.pop("kind")], {"data": (FEATURES, LABELS), "split": "shared", **linear}
    plain = section(**keys).build(2, seed=0)
    dropping = section(parameters={"rate": 0.5}, l2=0.3, **keys).build(2, seed=0)
    x, out = np.full((2, 266), 0.1), np.empty((3, 2, 266))
    for place, step in enumerate([5, 6, 5]):
        dropping.estimate(rows(x), rows(out[place]), seed=1)(step, 0, 2)
    np.testing.assert_array_equal(out[0], out[2])
    assert np.abs(out[0] - out[1]).max() > 0.01
    assert np.abs(out[0, 0] - out[0, 1]).max() > 0.01
    np.testing.assert_allclose(dropping.gradients(x), plain.gradients(x) + 0.3 * x, atol=1e-14)
    np.testing.assert_allclose(dropping.values(x), plain.values(x) + 0.15 * np.sum(x**2, axis=1))


@pytest.mark.thorough
def test_three_ranks_resume_the_run_of_one(linear, tmp_path, optional_shim):
    whole = config(**linear, batch=8, parameters={"rate": 0.2}) | {"dtype": "float32"}
    expected = distlangevin.run(whole)
    distlangevin.run(whole | {"steps": 7}, tmp_path / "run")
    (resumed,) = run_on(3, [(whole, {"output": tmp_path / "run", "resume": True})], tmp_path, optional_shim)
    np.testing.assert_allclose(resumed.state, expected.state, atol=1e-6)
    np.testing.assert_allclose(resumed.columns["test_loss"], expected.columns["test_loss"], rtol=1e-6)
    trained = distlangevin.load(tmp_path / "run").trained()
    weights = trained[2].weight.detach() if linear["kind"] == "torch" else trained["a"]
    np.testing.assert_allclose(weights, expected.state.mean(axis=0)[:-7].reshape(7, 37), atol=1e-6)


def test_particles_start_from_the_models_own_initialisation(torch):
    def model():
        return torch.nn.Linear(37, 7)

    torch.manual_seed(3)
    expected, generator = torch.nn.utils.parameters_to_vector(model().parameters()).detach(), torch.get_rng_state()
    given = config(0, kind="torch", model=model, loss=torch.nn.functional.cross_entropy) | {"seed": 3}
    np.testing.assert_array_equal(distlangevin.run(given).state, expected.repeat(4, 1))
    assert len(np.unique(distlangevin.run(given | {"init": {"kind": "model", "same": False}}).state[:, 0])) == 4
    assert torch.get_rng_state().equal(generator)


def test_a_module_with_a_frozen_layer_trains_on_images_and_comes_back(torch, tmp_path):
    nn, images = torch.nn, FEATURES[:, :36].reshape(-1, 1, 6, 6)
    torch.manual_seed(0)
    module = nn.Sequential(nn.Conv2d(1, 2, 3).requires_grad_(False), nn.Flatten(), nn.Linear(32, 7))
    before, loss = module[2].weight.clone(), nn.CrossEntropyLoss(weight=torch.ones(7))
    objects = {"model": module, "loss": loss, "data": (images, LABELS), "test_data": (images, LABELS)}
    result = distlangevin.run(config(), tmp_path, **objects)
    trained = result.trained(module)
    assert result.state.shape == (4, 33 * 7) and module[2].weight.equal(before)
    assert trained[0].weight.equal(module[0].weight.double())
    scores = trained(torch.tensor(images)).detach()
    assert result.columns["test_accuracy"][-1] == pytest.approx(np.mean(scores.argmax(1).numpy() == LABELS))
    assert result.columns["test_loss"][-1] < result.columns["test_loss"][0]
    saved = np.load(tmp_path / "input-data.npz")
    assert saved["X"].shape == images.shape and saved["y"].dtype == np.int64
    with pytest.raises(InputError, match="other numbers"):
        distlangevin.run(config(30), tmp_path, resume=True, **objects | {"loss": nn.MultiMarginLoss()})


def test_measurements_arrive_as_they_are(torch):
    targets = np.round(3 * FEATURES[:, 0])
    objects = {"model": torch.nn.Linear(37, 1), "loss": lambda output, target: (output[:, 0] - target) ** 2}
    given = config(0, test_data=None) | {"init": {"kind": "zeros"}}
    result = distlangevin.run(given, data=(FEATURES, targets), **objects)
    assert result.columns["loss"][0] == pytest.approx(np.mean(targets**2))
    with pytest.raises(InputError, match='task = "regression"'):
        distlangevin.run(given, data=(FEATURES, targets.astype(int)), **objects)
    with pytest.raises(InputError, match="broadcast"):
        distlangevin.run(given, data=(FEATURES, targets), **objects | {"loss": lambda o, t: ((o - t) ** 2).mean()})


def test_what_cannot_be_trained_rightly_is_refused(torch):
    nn = torch.nn

    class Shaky(nn.Linear):
        def forward(self, features):
            return super().forward(features) * RANDOM.random()

    usual = {"model": nn.Linear(37, 7), "loss": nn.CrossEntropyLoss()}
    for changes, message in [
        ({"model": nn.Sequential(nn.Linear(37, 7), nn.BatchNorm1d(7))}, r"changes 1\.running_mean"),
        ({"model": Shaky(37, 7)}, "answers differently"),
        ({"model": nn.Linear(37, 5)}, "7 classes, but the model has 5"),
        ({"model": nn.Linear(30, 7)}, r"features of shape \(8, 37\)"),
        ({"loss": nn.CrossEntropyLoss(reduction="sum")}, "not their sum"),
        ({"set": {"objective.parameters.width": 3}}, "width is an argument of none"),
        ({"set": {"dynamics.step": "auto"}}, "Give a number"),
        ({"set": {"init": {"kind": "model", "same": False}}}, "always starts at one point"),
    ]:
        with pytest.raises(InputError, match=message):
            distlangevin.run(config(), **usual | changes)


def test_studies_take_a_model_and_its_parameters(torch):
    def model(hidden=7):
        return torch.nn.Sequential(torch.nn.Linear(37, hidden), torch.nn.Linear(hidden, 7))

    given, objects = (
        config(10, kind="torch", test_data=(FEATURES, NAMES)),
        {"model": model, "loss": torch.nn.CrossEntropyLoss()},
    )
    swept = distlangevin.sweep(given | {"sweep": {"objective.parameters.hidden": [1, 3]}}, **objects)
    assert [result.summary["dim"] for result in swept.results] == [38 + 14, 114 + 28]
    goal = {"methods": ["nids"], "error": "test_accuracy", "tolerance": 0.5, "trials": 1}
    compared = distlangevin.compare(given | {"dynamics": {}, "steps": 30, "compare": goal}, **objects)
    assert compared.table["reached"].tolist() == [1.0]


@pytest.mark.thorough
def test_the_digits_example_learns(linear):
    result = distlangevin.run(f"digits-{linear['kind']}", set={"steps": 60})
    assert result.summary["final"]["test_accuracy"] > 0.8


def test_a_missing_framework_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(InputError, match=r'pip install "\.\[jax\]"'):
        distlangevin.run("digits-jax")


def test_other_runs_import_neither_framework():
    script = (
        "import sys, distlangevin, distlangevin.cli.keys; distlangevin.run('karate', set={'steps': 1});"
        "assert not {'torch', 'jax'} & set(sys.modules)"
    )
    done = python(None, "-c", script)
    assert done.returncode == 0, done.stderr
