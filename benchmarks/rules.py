"""What each rule's step costs, against the overdamped step, per field that it sends.

python benchmarks/rules.py
"""

from harness import SIGMA, WORKLOADS, pin, step_seconds, table

RULES = {
    "overdamped": {"sigma": SIGMA},
    "leimkuhler_matthews": {"sigma": SIGMA, "scheme": "leimkuhler_matthews"},
    "underdamped": {"kind": "underdamped", "sigma": SIGMA},
    "heavy_ball": {"kind": "heavy_ball"},
    "nonreversible": {"kind": "nonreversible", "sigma": SIGMA, "step": "auto"},
    "nonreversible, with P": {"kind": "nonreversible", "sigma": SIGMA, "step": "auto", "J": "optimal"},
    "dgd": {"kind": "dgd", "sigma": SIGMA},
    **{kind: {"kind": kind} for kind in ("gradient_tracking", "extra", "nids", "chebyshev")},
}


def measure():
    import numpy as np

    pin()
    rows = {name: [name] for name in RULES}
    for particles, config in (WORKLOADS["paper"], WORKLOADS["mesh"]):
        dim, times = config["objective"]["dim"], dict.fromkeys(RULES, np.inf)
        for name, keys in [*RULES.items()] * 3:  # in turns, so that the machine's drift meets all alike
            changes = {"dynamics": {"step": 0.001} | keys | ({"P": np.eye(dim) + 0.1} if "with P" in name else {})}
            changes |= {"objective": {"kind": "zero", "dim": dim}} if name == "chebyshev" else {}
            # Mixing rules need weights that do not flip the torus's checkerboard mode.
            changes |= {"graph": config["graph"] | {"strength": 0.8}}
            times[name] = min(times[name], step_seconds(config | changes, 1) / particles * 1e9)
        for name in RULES:
            fields = 2 if name == "gradient_tracking" else 1
            rows[name] += [f"{times[name]:.1f}", f"{times[name] / fields / times['overdamped']:.2f}"]
    return table(["rule", "paper, ns", "ratio per field", "mesh, ns", "ratio per field"], rows.values())


if __name__ == "__main__":
    print(measure())
