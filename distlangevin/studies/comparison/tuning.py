"""Tuning one method: the runs that the search asks for, and the record that lets it resume."""

import hashlib
import json
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from distlangevin.config.schema import Config
from distlangevin.errors import InputError, explain
from distlangevin.problem.problem import assemble
from distlangevin.results.folder import Folder
from distlangevin.studies.batch import Stopped, Worker, run_request
from distlangevin.studies.comparison.confirmation import LONGEST, confirmed
from distlangevin.studies.comparison.early_stopping import EarlyStopping
from distlangevin.studies.comparison.goal import Ending, Score
from distlangevin.studies.comparison.methods import STEP, Lineup, Method
from distlangevin.studies.comparison.search import MOST_RETREATS, Search, Values
from distlangevin.theory.tuning.settle import prepare

TUNING, RECORD = "tuning", "tuning.json"
FIRST_TUNING_TRIAL = 1_000_000  # Tuning numbers its starts from here, so that it never sees a trial's start.


@dataclass
class Tuning:
    """What tuning.json holds."""

    method: str
    runs: list[dict[str, Any]] = field(default_factory=list)  # each with its trial, values and score
    done: bool = False
    values: Values = field(default_factory=dict)  # the best that were found
    steps: int = 0  # how many steps the run with those values took
    failure: str | None = None  # why no values work


def tuning_folder(folder: Path, lineup: Lineup, method: Method) -> Path:
    facts = method.digest, method.seed, method.fixed_recording, lineup.goal.cost
    return folder / TUNING / hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def stored_tuning(path: Path) -> Tuning | None:
    try:
        return Tuning(**json.loads((path / RECORD).read_bytes()))
    except FileNotFoundError, ValueError, TypeError:  # a damaged record costs no more than tuning again
        return None


@dataclass
class Tuner:
    """Collective in the worker's group. All its ranks get the same results, and so make the same search."""

    lineup: Lineup
    method: Method
    tuning: Tuning  # what an earlier job left, which the search replays without running it again
    worker: Worker
    path: Path | None

    def tune(self) -> Tuning:
        tuning = self.tuning
        try:
            start = self.worker.channel.on_root(self._safe_values)
            tuning.values, score = self._best(start)
        except InputError as refusal:
            tuning.failure = str(refusal)
        else:
            tuning.steps = int(score.steps)
            if score.ending == Ending.FAILED and start:
                tuning.failure = f"No values of {', '.join(start)} gave a sound run. {score.message}"
        tuning.done = True
        self._save()
        return tuning

    def _safe_values(self) -> Values:
        """What `run` would choose for the automatic keys, with the step size first."""
        document = self.lineup.document.changed(self.method.changes)
        try:
            try:
                config = prepare(document.validated()).config
            except InputError:
                if STEP not in self.method.automatic:
                    raise
                # "auto" needs a proof of stability, where tuning needs only a place to start.
                step = float(f"{1 / (assemble(document.validated()).smoothness or 1):.4g}")
                config = self._first_accepted(step)
        except OSError as error:
            raise InputError(explain(error)) from None
        values = {}
        for dotted in sorted(self.method.automatic, key=lambda dotted: dotted != STEP):
            table, _, key = dotted.partition(".")
            value = getattr(getattr(config, table), key)
            if isinstance(value, float) and value > 0:
                values[dotted] = value
        return values

    def _first_accepted(self, step: float) -> Config:
        refusals = []
        for retreat in range(MOST_RETREATS):
            changes = self.method.changes | {STEP: step / 4**retreat}
            try:
                return prepare(self.lineup.document.changed(changes).validated()).config
            except InputError as refusal:
                refusals.append(refusal)
        raise refusals[0]

    def _best(self, start: Values) -> tuple[Values, Score]:
        if not start:  # one run still shows how often the trials should record
            return start, self._score(0, start)
        values, score = Search(start, lambda values, best: self._score(0, values, best=best)).run()
        return confirmed(values, score, lambda number, values, steps: self._score(number, values, most_steps=steps))

    def _score(self, number: int, values: Values, best: Score | None = None, most_steps: int | None = None) -> Score:
        """Run the values from the tuning start with this number, unless the record has their score already."""
        trial = self.method.first_trial + FIRST_TUNING_TRIAL + number
        for run in self.tuning.runs:
            if (run["trial"], run["values"]) == (trial, values):
                return Score(**run["score"])
        changes: dict[str, Any] = self.method.changes | values | {"trial": trial, "record.states_every": 0}
        monitor = None
        if best is not None:
            changes |= self.method.recording(int(best.steps))
            monitor = EarlyStopping(self.lineup.goal, best, changes["record.every"])
        if most_steps is not None:
            changes |= self.method.recording(most_steps // LONGEST) | {"steps": min(most_steps, self.method.steps)}
        score, steps = self._run(changes, monitor)
        self.tuning.runs.append({"trial": trial, "values": values, "steps": steps, "score": asdict(score)})
        self._save()
        return score

    def _run(self, changes: dict[str, Any], monitor: EarlyStopping | None) -> tuple[Score, int]:
        """The score, and the steps that were spent on it."""
        goal = self.lineup.goal
        outcome = self.worker.run(run_request(self.lineup.document, changes, accounting=False, monitor=monitor))
        if isinstance(outcome, InputError):
            return Score(Ending.FAILED, message=str(outcome)), 0
        if outcome.summary["status"] == "interrupted":
            raise Stopped
        if goal.cost not in outcome.columns:
            raise InputError(f"compare.cost: these runs do not record {goal.cost}. Choose a column of their series.")
        return goal.score(outcome, self.method.steps), outcome.summary["steps"]

    def _save(self) -> None:
        if self.path is not None and self.worker.channel.is_root:
            with closing(Folder(self.path)) as folder:
                folder.write(RECORD, json.dumps(asdict(self.tuning)).encode() + b"\n")
