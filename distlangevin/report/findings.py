"""What the runs show, in plain sentences."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from rich.filesize import decimal

from distlangevin.report.comparison import ranking
from distlangevin.report.draws import draw_costs, draw_ranking
from distlangevin.report.runs import REACHED, Row, Setting, Study, is_prediction, label_of, last_row
from distlangevin.results.card import counted, describe, figure_text
from distlangevin.results.curves import axis_name
from distlangevin.results.result import Result

MOST_FITS = 4
ENDINGS = {
    "finished": "ran to the last step",
    "converged": "met the limits in [stop]",
    "consensus": "reached agreement",
    "crossed": "reached the levels in [stop]",
    "running": "had not ended",
    "refused": "never started, for bad input",
    "interrupted": "stopped on a signal",
    "predicted": "only made a prediction",
}


def findings(study: Study) -> list[str]:
    if study.comparison is not None:
        return [*ranking(study.comparison)]
    if len(study.rows) == 1:
        return [*_of_run(study.settings[0].first)]
    return [*_of_study(study)]


def subtitle(study: Study) -> str:
    first = study.settings[0].first
    if study.comparison is not None:
        methods = counted(len(study.comparison["methods"]), "method")
        trials = counted(study.comparison["trials"], "trial")
        return f"{methods}, tuned for the fewest {axis_name(study.comparison['cost'])}, in {trials} each"
    if len(study.settings) == 1:
        return describe(first.summary, first.config)
    varied = f", which differ in {', '.join(study.keys)}" if study.keys else ""
    return f"{counted(len(study.rows), 'run')} in {len(study.settings):,} settings{varied}"


def _of_run(result: Result) -> Iterator[str]:
    summary, last, graph = result.summary, last_row(result), result.summary["graph"]
    if verdict := summary.get("accounting", {}).get("verdict"):
        yield verdict
    if is_prediction(result):
        yield "This is a prediction: its figures are expectations, and nothing was run."
    elif summary["status"] == "running":
        reached = f"has recorded step {last['step']:,} of {result.config['steps']:,}" if last else "has just begun"
        yield f"The run {reached}. It is still in progress, or was killed and can go on with --resume."
    else:
        yield summary["message"]
    if last and len(result.columns["step"]) > 1:
        names = []
        if result.config["objective"]["kind"] != "zero":
            names = ["suboptimality"] if "suboptimality" in result.columns else ["loss", "loss_at_mean"]
        yield " ".join(_change(name, result.columns[name]) for name in [*names, "consensus_error"])
    if last.get("test_accuracy") is not None:
        yield f"On the held-out data, the mean particle classifies {last['test_accuracy']:.1%} correctly."
    elif last.get("test_loss") is not None:
        yield f"On the held-out data, the mean particle has a loss of {figure_text(last['test_loss'])}."
    if last:
        yield _cost(last, summary["ranks"])
    if graph.get("lambda2"):
        yield f"The graph has {counted(graph['edges'], 'edge')} and a spectral gap of {graph['lambda2']:.4g}."
    if summary["status"] != "diverged":
        yield from _rates(summary.get("accounting", {}))
    seconds = summary.get("seconds", {})
    if summary["ranks"] > 1 and (busy := seconds.get("compute", 0) + seconds.get("wait", 0)):
        yield f"The steps took {busy:.3g} s, of which the ranks spent {seconds['wait'] / busy:.0%} waiting."
    yield from summary.get("notes", [])


def _change(name: str, column: np.ndarray) -> str:
    first, last = float(column[0]), float(column[-1])
    if not np.isfinite(last):
        return f"The {axis_name(name)} overflowed."
    if figure_text(first) == figure_text(last):
        return f"The {axis_name(name)} ended where it began, at {figure_text(last)}."
    verb = "fell" if last < first else "rose"
    return f"The {axis_name(name)} {verb} from {figure_text(first)} to {figure_text(last)}."


def _cost(last: Row, ranks: int) -> str:
    edges = f"The particles exchanged {counted(last['edge_messages'], 'edge message')}"
    if last.get("rounds"):
        edges += f" ({decimal(int(last['edge_bytes']))}) in {counted(last['rounds'], 'round')}"
    if last.get("network_seconds"):
        edges += f", in {last['network_seconds']:.3g} s on the simulated network"
    if ranks == 1:
        return f"{edges}. On one rank, none of them is an MPI message."
    sent = f"{counted(last['mpi_messages'], 'MPI message')} ({decimal(int(last['mpi_bytes']))})"
    return f"{edges}, which took {sent} between {ranks} ranks."


def _rates(accounting: Row) -> Iterator[str]:
    measured, predicted = accounting.get("measured_rate"), accounting.get("predicted_rate")
    if measured and measured > 0:
        theory = f", against a predicted {predicted:.4g}" if predicted else ""
        if predicted and (label := accounting.get("predicted_rate_label")):
            theory += f" ({label})"
        cost = f"{np.log(10) / measured:,.0f} steps"
        if messages := accounting.get("messages_per_decade"):
            cost += f" and {messages:,.0f} MPI messages"
        rate = f"an estimated rate of {measured:.4g} per step"
        if interval := accounting.get("measured_rate_interval"):
            rate += f" (between {interval[0]:.3g} and {interval[1]:.3g})"
        yield f"In the long run, disagreement shrinks at {rate}{theory}: a tenfold fall in its root takes {cost}."


def _of_study(study: Study) -> Iterator[str]:
    statuses = Counter(row["status"] for row in study.rows)
    endings = "; ".join(f"{count:,} {ENDINGS.get(status, status)}" for status, count in statuses.most_common())
    if len(statuses) > 1:
        yield f"Of {len(study.rows):,} runs, {endings}."
    else:
        status = study.rows[0]["status"]
        everyone = f"All {len(study.rows):,}" if len(study.rows) > 2 else "Both"
        yield f"{everyone} runs {ENDINGS.get(status, status)}."
    for status in ("diverged", "refused"):
        if failed := next((row for row in study.rows if row["status"] == status), None):
            name = failed.get("run") or label_of({key: failed[key] for key in study.keys}) or "a trial"
            yield f"The first {status} run is “{name}”. {failed['message']}"
    if draws := draw_costs(study.settings):
        yield from draw_ranking(draws)
    if len(draws) == len(study.settings):  # A sampler's last loss is a random number, and ranks nothing.
        return
    sound = [s for s in study.settings if all(row["status"] != "diverged" for row in s.rows)]
    measures = []
    if any(row.get("loss") for row in study.rows):
        measures.append("loss_at_mean")
    if set(statuses) != {"consensus"}:  # otherwise every run ends at the same tolerance
        measures.append("consensus_error")
    for name in [*measures, "test_accuracy"]:
        yield from _extremes(sound, name, f"The last {axis_name(name)}")
    if reached := [s for s in sound if all(row["status"] in REACHED for row in s.rows)]:
        sent = all(row["mpi_messages"] for setting in reached for row in setting.rows)
        for name in ("step", "mpi_messages" if sent else "edge_messages"):
            yield from _extremes(reached, name, f"The number of {axis_name(name)} to meet [stop]")
    else:
        for name in ("mpi_messages", "mpi_bytes"):
            yield from _extremes(sound, name, f"The number of {axis_name(name)}")
    for fit in [fit for fit in study.fits if "exponent" in fit and fit["cost"] == "step"][:MOST_FITS]:
        where = f"For “{label}”, the" if (label := label_of(fit["group"])) else "The"
        yield (
            f"{where} steps needed go as the gap to the power {fit['exponent']:z.2f} "
            f"(95% interval {fit['low']:z.2f} to {fit['high']:z.2f}, from {fit['points']} points)."
        )


def _extremes(settings: Sequence[Setting], name: str, subject: str) -> Iterator[str]:
    known = [s for s in settings if all(row.get(name) is not None for row in s.rows)]
    if len(known) == 1:  # its trials are then all there is to compare
        values = [row[name] for row in known[0].rows]
        ends = [(min(values), ""), (max(values), "")]
        subject += f" of “{known[0].label}”"
    else:
        ends = sorted((float(np.mean([row[name] for row in s.rows])), f" (“{s.label}”)") for s in known)
        if any(len(s.rows) > 1 for s in known):
            subject += ", averaged over trials,"
    if ends and (ends[0][0] or ends[-1][0]):
        (low, lowest), (high, highest) = ((figure_text(value), who) for value, who in (ends[0], ends[-1]))
        yield (
            f"{subject} is {low} throughout."
            if low == high
            else f"{subject} ranges from {low}{lowest} to {high}{highest}."
        )
