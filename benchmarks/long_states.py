"""Averaging long states on a ring of 16, beside copying them; and a step of top-k, beside NumPy's argpartition.

python benchmarks/long_states.py
"""

from harness import best_seconds, pin, step_seconds, table

NODES = 16


def averaging(dim, steps, **tables):
    graph, objective = {"kind": "ring", "nodes": NODES}, {"kind": "zero", "dim": dim}
    return {"steps": steps, "graph": graph, "objective": objective, "dynamics": {"kind": "dgd"}} | tables


def copying(states, repeats):
    import numpy as np

    buffers = [states, states.copy()]

    def back_and_forth():
        for turn in range(repeats):
            np.copyto(buffers[1 - turn % 2], buffers[turn % 2])

    return best_seconds(back_and_forth) / repeats


def measure():
    import numpy as np

    pin()
    random, rows = np.random.default_rng(0), []
    for dim, dtype in ((101_770, "float64"), (101_770, "float32"), (1_000_000, "float64"), (1_000_000, "float32")):
        steps = 60_000_000 // dim
        floor = copying(random.normal(size=(NODES, dim)).astype(dtype), steps // 4)
        alone, recorded = (
            step_seconds(averaging(dim, steps, dtype=dtype, record={"every": every}), 2) for every in (steps, 10)
        )
        rows.append([f"averaging, dim {dim:,}, {dtype}", "copying", floor, alone, recorded])
    states = np.abs(random.normal(size=(NODES, 50_000)))
    floor = best_seconds(lambda: np.argpartition(states, -5_000, axis=1), 20)
    alone, recorded = (
        step_seconds(averaging(50_000, 100, communication={"compression": "top_k"}, record={"every": every}), 2)
        for every in (100, 10)
    )
    rows.append(["top-k averaging, dim 50,000", "argpartition", floor, alone, recorded])
    cells = [
        [*row[:2], f"{row[2] * 1e6:,.0f}", f"{row[3] * 1e6:,.0f}", *(f"{t / row[2]:.2f}" for t in row[3:])]
        for row in rows
    ]
    return table(["step", "yardstick", "its us", "our us", "ratio", "with default statistics"], cells)


if __name__ == "__main__":
    print(measure())
