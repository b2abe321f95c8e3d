"""Running the studies' cases over their seeds, side by side on single ranks."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from distlangevin.config.document import read
from distlangevin.errors import InputError
from distlangevin.studies.batch import Outcome, run_batch, run_request
from distlangevin.studies.reproduce.study import Case, PaperStudy, Sample, Samples

Progress = Callable[[int, int], None]  # gets a run's place among all, and their count


def sample(studies: Mapping[str, PaperStudy], comm: Any = None, progress: Progress | None = None) -> dict[str, Samples]:
    """Collective. Returns each study's measurements, which do not depend on the rank count."""

    def trials_of(case: Case, study: PaperStudy) -> list[tuple[Case, int]]:
        return [(case, seed) for seed in range(1 if case.once else study.seeds)]

    wanted = (t for study in studies.values() for case in study.cases.values() for t in trials_of(case, study))
    trials = [*dict.fromkeys(wanted)]
    documents = {config: read(config) for config in {case.config for case, _ in trials}}
    requests = [
        run_request(documents[case.config], {**case.changes, "seed": seed}, accounting=False) for case, seed in trials
    ]

    def keep(place: int, outcome: Outcome) -> Mapping[str, Any] | str:
        if progress is not None:
            progress(place, len(trials))
        case, seed = trials[place]
        if isinstance(outcome, InputError):
            return f"{case.config}, seed {seed}: {outcome}"
        if outcome.summary["status"] != "finished":
            return f"{case.config}, seed {seed}: {outcome.summary['message']}"
        return case.measure(outcome)

    answers, interrupted = run_batch(requests, keep, ranks_per_run=1, comm=comm)
    if interrupted:
        raise KeyboardInterrupt("The runs were interrupted, and nothing was written.")
    measured = {}
    for place, answer in answers.items():
        if isinstance(answer, str):
            raise InputError(answer)
        measured[trials[place]] = answer
    return {
        name: {key: _stacked([measured[t] for t in trials_of(case, study)]) for key, case in study.cases.items()}
        for name, study in studies.items()
    }


def _stacked(rows: list[Mapping[str, Any]]) -> Sample:
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}
