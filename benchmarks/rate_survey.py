"""Check `measured_rate` against the exact iteration matrix, on random ordinary configs at the default length.

python benchmarks/rate_survey.py [SEED [COUNT]]

The matrix is read off the engine, a column at a time, by central differences of one step without noise. That is exact
for a quadratic. For a logistic loss it is taken at the method's own fixed point, which a long run finds. A config is
drawn again only if it is refused or diverges, or if its matrix is too large for a dense eigensolver.
"""

import sys
from collections import Counter
from dataclasses import replace

import harness  # isort: skip
import numpy as np
from scipy.linalg import orth
from scipy.sparse import csr_array

import distlangevin
from distlangevin.comm.channel import lone_channel
from distlangevin.config.document import read
from distlangevin.dynamics.kinds import RULES
from distlangevin.engine.simulation import RootData, Simulation
from distlangevin.theory.tuning.settle import prepare

CONFIGS = 6 * len(RULES)
LARGEST_MATRIX = 1_300
SETTLING_STEPS, COIN_STEPS = 40_000, 20_000
CONSERVED = 1e-8
DATA = harness.REFERENCE / "data"

GRAPHS = {
    **{
        name: {"kind": "file", "path": str(DATA / "graphs" / name), "component": "largest"}
        for name in ("Abilene.graphml", "Geant2012.graphml", "Cogentco.gml", "DialtelecomCz.graphml")
    },
    **{
        name: {"kind": "networkx", "name": name}
        for name in ("karate_club", "florentine_families", "davis_southern_women", "les_miserables")
    },
}
TABLES = {
    "heart": ("logistic", str(DATA / "tables/heart_scale")),
    "pima": ("logistic", str(DATA / "tables/pima-indians-diabetes.csv")),
    "breast_cancer": ("logistic", "sklearn:breast_cancer"),
    "winequality": ("least_squares", str(DATA / "tables/winequality-red.csv")),
    "diabetes": ("least_squares", "sklearn:diabetes"),
    "wine": ("least_squares", "sklearn:wine"),
    "iris": ("least_squares", "sklearn:iris"),
}


def draw(random, kind):
    """A label and a config. Every key that is not drawn keeps its default, the step and the length included."""

    def pick(*choices):
        return choices[random.integers(len(choices))]

    # Chebyshev only averages, and all_reduce averages in one step, so that it has no rate without an objective.
    objectives = {"chebyshev": ["zero"], "all_reduce": ["quadratic", *TABLES]}.get(kind, ["zero", "quadratic", *TABLES])
    graph, name = pick(*GRAPHS), pick(*objectives)
    dynamics, noisy = {"kind": kind}, pick(False, True)
    if name == "zero":
        objective = {"kind": "zero", "dim": pick(1, 3)}
    elif name == "quadratic":
        objective = {"kind": "quadratic", "dim": 5, "condition": pick(10, 100), "heterogeneity": pick(0.0, 1.0)}
    else:
        loss, data = TABLES[name]
        objective = {"kind": loss, "data": data, "standardize": True, "l2": pick(0.1, 0.01, 0.001)}
        objective |= {"split": pick("contiguous", "by_label"), "intercept": pick(False, True)}
    if noisy and RULES[kind].noisy:
        dynamics["sigma"] = pick(0.01, 0.1)
    elif noisy and name in TABLES:
        objective["batch"] = 4
    noise = "sigma" if "sigma" in dynamics else "batch" if "batch" in objective else "none"
    config = {"seed": int(random.integers(10**6)), "graph": GRAPHS[graph], "objective": objective, "dynamics": dynamics}
    return f"{kind} {name} {graph.partition('.')[0]} noise={noise}", config


def without_noise(config):
    """The problem with the same resolved keys, but with full gradients and no sigma."""
    resolved = prepare(read(config).validated()).config
    rule, objective = resolved.dynamics.model_copy(update={"sigma": 0.0}), resolved.objective
    if "batch" in config["objective"]:
        objective = objective.model_copy(update={"batch": None})
    return prepare(replace(resolved, dynamics=rule, objective=objective))


def step_matrix(simulation, step, state, names):
    """The Jacobian of a step at a state, in the fields `names`."""
    fields, count = simulation.block.fields, simulation.block.count

    def following(point):
        for name, values in (state | dict(zip(names, point, strict=True))).items():
            fields[name].at(step)[:count] = values
        simulation.advance(step, step + 1)
        return np.ravel([fields[name].at(step + 1)[:count] for name in names])

    point, columns = np.array([state[name] for name in names]), []
    for entry in range(point.size):
        move = np.zeros(point.shape)
        move.flat[entry] = 1e-4
        columns.append((following(point + move) - following(point - move)) / 2e-4)
    return np.array(columns).T


def exact_rate(config, problem):
    nodes, dim, names = problem.graph.nodes, problem.objective.dim, problem.trace.vectors
    settling = SETTLING_STEPS if config["objective"]["kind"] == "logistic" else SETTLING_STEPS // 6
    job = replace(problem.job, steps=2**30, record=problem.job.record.model_copy(update={"every": 2**30}))
    simulation = Simulation(lone_channel(), job, RootData(problem.graph, problem.objective, np.zeros(nodes, int)))
    simulation.start(problem.positions())
    simulation.advance(0, settling)
    state = {name: view.at(settling)[:nodes].copy() for name, view in simulation.block.fields.items()}
    if not np.abs(state["x"]).max() < 1e6:
        return None
    branches = problem.trace.branch_numbers(settling + np.arange(COIN_STEPS))
    matrices = {
        branch: step_matrix(simulation, settling + int(np.argmax(branches == branch)), state, names)
        for branch in np.unique(branches)
    }
    # With one Hessian, states in which all particles agree move by themselves, and are no disagreement.
    agreeing = np.kron(np.eye(len(names)), np.kron(np.full((nodes, 1), nodes**-0.5), np.eye(dim)))
    images = [matrix @ agreeing for matrix in matrices.values()]
    separates = all(np.abs(image - agreeing @ (agreeing.T @ image)).max() < 1e-9 for image in images)
    # Under all_reduce there is never any disagreement, and the rate is that of the common error.
    separates &= config["dynamics"]["kind"] != "all_reduce"
    ignored = agreeing if separates else agreeing[:, :0]
    mean = sum(np.mean(branches == branch) * matrix for branch, matrix in matrices.items())
    if len(matrices) == 1:
        if config["objective"]["kind"] == "zero" and not separates:
            ignored = agreeing[:, :dim]
        values = np.linalg.eigvals(mean - ignored @ (ignored.T @ mean))
        return -np.log(np.abs(values[np.abs(values - 1) > CONSERVED]).max())
    # A coin chooses between the matrices, so the rate is the Lyapunov exponent of their product.
    _, singular, right = np.linalg.svd(mean - np.eye(len(mean)))
    ignored = orth(np.hstack([ignored, right[singular < CONSERVED].T]), 1e-6)
    sparse = {branch: csr_array(matrix * (np.abs(matrix) > 1e-10)) for branch, matrix in matrices.items()}
    vector, logs = np.random.default_rng(0).standard_normal(len(mean)), []
    for branch in branches:
        vector = sparse[branch] @ vector
        vector -= ignored @ (ignored.T @ vector)
        logs.append(np.log(np.linalg.norm(vector)))
        vector /= np.exp(logs[-1])
    return -np.mean(logs[COIN_STEPS // 2 :])


def cases(seed, count):
    """Each rule in turn, with a label, a config and the exact rate."""
    random = np.random.default_rng(seed)
    for number in range(count):
        for _ in range(100):
            label, config = draw(random, list(RULES)[number % len(RULES)])
            try:
                problem = without_noise(config)
            except distlangevin.InputError:
                continue
            if problem.graph.nodes * problem.objective.dim * len(problem.trace.vectors) <= LARGEST_MATRIX:
                if (exact := exact_rate(config, problem)) is not None:
                    yield label, config, exact
                    break
                print(f"{label} diverges, and so has no rate: {config}")


def main(seed=0, count=CONFIGS):
    counts = Counter()
    for label, config, exact in cases(seed, count):
        found = distlangevin.run(config).summary["accounting"]
        rate, (low, high) = found["measured_rate"], found["measured_rate_interval"] or (np.nan, np.nan)
        error, holds = np.inf if rate is None else abs(rate / exact - 1), low <= exact <= high
        checks = {
            "configs": True,
            "give a rate (95% wanted)": rate is not None,
            "are within 10% (85% wanted)": error <= 0.1,
            "have the truth in their interval": holds,
            "are over 25% off, with the truth outside it (none wanted)": rate is not None
            and error > 0.25
            and not holds,
        }
        counts.update({name: int(met) for name, met in checks.items()})
        print(f"{label:66} exact {exact:.3e}  measured {rate or np.nan:.3e}  [{low:.2e}, {high:.2e}]  {error:6.1%}")
    print(*(f"{number:4} {name}" for name, number in counts.items()), sep="\n")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
