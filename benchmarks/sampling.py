"""How near the samplers come to known answers, and what an independent draw costs.

python benchmarks/sampling.py
"""

import time

from harness import REFERENCE

# isort: split
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

import distlangevin

PRIOR, NOISE = 10.0, 0.65
OTHER_RULES = "underdamped", "overdamped", "extra", "gradient_tracking", "sghmc", "dgd"
DOUBLE_WELL_GAPS = {0.0: 0.0298, 1.0: 0.0050, 4.0: 0.0010}  # by the weight between two particles, at T = 0.25


def design(path, **reading):
    table = np.loadtxt(path, **reading)
    features = (table[:, :-1] - table[:, :-1].mean(axis=0)) / table[:, :-1].std(axis=0)
    return np.column_stack([features, np.ones(len(table))]), table[:, -1]


def exact_posterior(rows, targets):
    covariance = np.linalg.inv(rows.T @ rows / NOISE**2 + np.eye(rows.shape[1]) / PRIOR**2)
    return covariance @ rows.T @ targets / NOISE**2, np.sqrt(covariance.diagonal())


def metropolis_posterior(rows, labels, chains=100, sweeps=600):
    """An independence sampler with a Student proposal, which shares nothing with the engine."""

    def energy(x):
        margins = x @ rows.T
        return (np.logaddexp(0, margins) - labels * margins).sum(axis=-1) + (x**2).sum(axis=-1) / (2 * PRIOR**2)

    dim, random, freedom = rows.shape[1], np.random.default_rng(0), 10
    mode = minimize(energy, np.zeros(dim)).x
    chances = expit(rows @ mode)
    root = np.linalg.cholesky(np.linalg.inv(rows.T * (chances * (1 - chances)) @ rows + np.eye(dim) / PRIOR**2))
    x, weights, kept = np.tile(mode, (chains, 1)), np.full(chains, -np.inf), []
    for _ in range(sweeps):
        t = random.normal(size=(chains, dim)) / np.sqrt(random.chisquare(freedom, (chains, 1)) / freedom)
        proposed = mode + t @ root.T
        new_weights = (freedom + dim) / 2 * np.log1p((t**2).sum(axis=1) / freedom) - energy(proposed)
        accepted = np.log(random.uniform(size=chains)) < new_weights - weights
        x, weights = np.where(accepted[:, None], proposed, x), np.where(accepted, new_weights, weights)
        kept.append(x)
    draws = np.concatenate(kept[sweeps // 10 :])
    return draws.mean(axis=0), draws.std(axis=0)


def posteriors(data, steps):
    wine, pima = data / "tables/winequality-red.csv", data / "tables/pima-indians-diabetes.csv"
    cases = [
        ("least_squares", wine, {"noise_scale": NOISE}, exact_posterior(*design(wine, delimiter=";", skiprows=1))),
        ("logistic", pima, {}, metropolis_posterior(*design(pima, delimiter=","))),
    ]
    for kind, path, noise, (mean, sd) in cases:
        config = {
            "steps": steps,
            "graph": {"kind": "file", "path": data / "graphs/Abilene.graphml"},
            "objective": {"kind": kind, "data": path, "standardize": True, "intercept": True, "split": "by_label"},
            "posterior": {"prior_scale": PRIOR, **noise},
            "record": {"every": 1000},
        }
        began = time.process_time()
        result = distlangevin.run(config)
        found, summary = result.posterior, result.summary["posterior"]
        print(
            f"{path.name}: means within {np.abs((found['mean'] - mean) / sd).max():.3f} sd, spreads within "
            f"{np.abs(found['sd'] / sd - 1).max():.1%}, in {time.process_time() - began:.1f} CPU seconds. "
            f"{summary['verdict']} Steps for each draw: {summary['steps_per_draw']:,.0f}."
        )
        for rule in OTHER_RULES:
            short = distlangevin.run(config, set={"dynamics.kind": rule, "steps": 1}).summary["posterior"]
            print(f"    {rule}: {short['steps_per_draw']:,.0f} steps for each draw, at a bias of {short['bias']}")


def gaps():
    def show(name, exact, config):
        began = time.process_time()
        found = distlangevin.run(config | {"record": {"gap": True, "every": config["steps"] // 100}}).summary
        figures = {key: value for key, value in found["accounting"].items() if key.startswith("measured_gap")}
        print(f"{name}: exact {exact}, {figures}, in {time.process_time() - began:.1f} CPU seconds")

    quadratic = {"graph": {"kind": "ring", "nodes": 8}, "objective": {"kind": "quadratic", "dim": 3}}
    exact = distlangevin.spectrum(quadratic)["generator_gap"]
    show("quadratic", exact, quadratic | {"steps": 2_000_000, "dynamics": {"sigma": 1.0}})
    for weight, gap in DOUBLE_WELL_GAPS.items():
        config = {
            "steps": round(100_000 / gap),
            "graph": {"kind": "path", "nodes": 2, "weights": "unit", "strength": weight},
            "objective": {"kind": "double_well", "dim": 1},
            "dynamics": {"scheme": "leimkuhler_matthews", "step": 0.02, "sigma": 0.5**0.5},
        }
        show(f"double well, weight {weight:g}", gap, config)


if __name__ == "__main__":
    posteriors(REFERENCE / "data", 100_000)
    gaps()
