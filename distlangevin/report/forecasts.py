"""The predictions of a report. They can take minutes, so another process makes them, against a deadline."""

import math
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from distlangevin.config.document import Document
from distlangevin.errors import InputError
from distlangevin.experiment.spawn import child_environment
from distlangevin.results.result import Result

PATIENCE = 8.0  # seconds, during which the other figures are drawn
FEW_ROWS, MANY_ROWS = 20, 300
WORTH_REFINING = 1.0  # A prediction is redone with many rows if its few took fewer processor seconds than this.
TOO_SLOW = "it would take too long here, but the predict command waits for it"
ORDERS, LOG = "orders", "log"

Order = tuple[Document, int]  # with the rank count
Answers = dict[str, Result | str]  # a prediction, or why there is none


@contextmanager
def forecasting(orders: Mapping[str, Order]) -> Iterator[Callable[[], Answers]]:
    """Start on the orders, and give the function that waits for their answers."""
    if not orders:
        yield lambda: {}
        return
    with TemporaryDirectory(prefix="distlangevin-") as name, (Path(name) / LOG).open("wb") as log:
        folder, deadline = Path(name), time.monotonic() + PATIENCE
        (folder / ORDERS).write_bytes(pickle.dumps([*orders.values()]))
        command = [sys.executable, "-P", "-m", __name__, name]
        worker = subprocess.Popen(command, env=child_environment(), stdin=subprocess.DEVNULL, stderr=log)

        def answers() -> Answers:
            missing = TOO_SLOW
            with suppress(subprocess.TimeoutExpired):
                if status := worker.wait(max(deadline - time.monotonic(), 0)):
                    last = (folder / LOG).read_text(errors="replace").strip().rpartition("\n")[2]
                    missing = f"predicting failed ({last or f'status {status}'})"
            paths = {label: folder / str(place) for place, label in enumerate(orders)}
            return {k: pickle.loads(path.read_bytes()) if path.exists() else missing for k, path in paths.items()}

        try:
            yield answers
        finally:
            worker.kill()
            worker.wait()


def _answer(order: Order, rows: int, path: Path) -> float:
    """Write a prediction of about so many rows, or why there is none. Returns the processor seconds that it took."""
    from distlangevin.theory.api import predict_series

    (document, ranks), began = order, time.process_time()
    every, least = document.tables["record"]["every"], math.ceil(document.tables["steps"] / rows)
    # The theory advances by repeated squaring, so a stride that is a power of two costs least.
    sparser = {"record.every": every if every >= least else 1 << (least - 1).bit_length()}
    answer: Result | str
    try:
        answer = predict_series(document.changed(sparser), ranks)
    except InputError as error:
        answer = str(error).removeprefix("This run has no exact prediction: ").rstrip(".")
    path.with_suffix(".part").write_bytes(pickle.dumps(answer))
    path.with_suffix(".part").replace(path)
    return time.process_time() - began


def _work(folder: Path) -> None:
    """A rough answer to every order first, and then fine ones where they are cheap."""
    orders = {folder / str(n): order for n, order in enumerate(pickle.loads((folder / ORDERS).read_bytes()))}
    seconds = {path: _answer(order, FEW_ROWS, path) for path, order in orders.items()}
    for path, order in orders.items():
        if seconds[path] < WORTH_REFINING:
            _answer(order, MANY_ROWS, path)


if __name__ == "__main__":
    _work(Path(sys.argv[1]))
