"""What a comparison prints."""

from distlangevin.cli.display import show_table
from distlangevin.cli.sweep_display import show_ending
from distlangevin.report.comparison import outcome_table, ranking
from distlangevin.results.card import counted
from distlangevin.results.curves import axis_name
from distlangevin.studies.comparison.execute import ComparisonPlan
from distlangevin.studies.comparison.methods import Method
from distlangevin.studies.comparison.result import Comparison
from distlangevin.studies.comparison.tuning import Tuning


def show_plan(plan: ComparisonPlan) -> None:
    lineup, goal = plan.lineup, plan.lineup.goal
    print(
        f"Comparing {counted(len(lineup.methods), 'method')} by the {axis_name(goal.cost)} to reach "
        f"{goal.error} = {goal.tolerance:g}, in {counted(lineup.trials, 'trial')} each.",
        flush=True,
    )
    if tuned := len(plan.share) - len(plan.to_tune):
        print(f"Keeping the earlier tuning of {counted(tuned, 'method')}.", flush=True)


def show_tuning(method: Method, tuning: Tuning) -> None:
    parts = []
    if method.given_step is not None:
        parts.append(f"step {method.given_step:g} as given, not tuned")
    if tuning.values:
        values = ", ".join(f"{key.partition('.')[2]} {value:.4g}" for key, value in tuning.values.items())
        parts.append(f"{values}, from {counted(len(tuning.runs), 'tuning run')}")
    outcome = "cannot be run" if tuning.failure else "; ".join(parts)
    # Several ranks print at once, so the newline goes in the same write as the text.
    print(f"{method.name}: {outcome}\n", end="", flush=True)


def show_comparison(comparison: Comparison) -> None:
    if comparison.methods:
        print()
        show_table(*outcome_table(comparison.record))
        print("", *ranking(comparison.record), sep="\n")
    if not comparison.complete:
        print(f"Still to do: {counted(comparison.planned - len(comparison.methods), 'method')}.")
    show_ending(comparison.interrupted, comparison.figures, comparison.folder)
