"""Turning signals into a flag that the time loop reads when it can stop cleanly."""

import signal
import threading
from contextlib import ExitStack

# Every active Signals gets each signal, so that a batch of runs stops even if the current run ends without checking.
_listening: list[Signals] = []


class Signals:
    def __init__(self, cleanup: ExitStack) -> None:
        self.cleanup = cleanup
        self.raised: bool = any(outer.raised for outer in _listening)
        _listening.append(self)
        cleanup.callback(_listening.remove, self)

    def catch(self, *numbers: signal.Signals) -> None:
        if threading.current_thread() is threading.main_thread():  # no other may set a handler
            for number in numbers:
                earlier = signal.signal(number, self._note)
                self.cleanup.callback(signal.signal, number, signal.SIG_DFL if earlier is None else earlier)

    def _note(self, *_: object) -> None:
        for listener in _listening:
            listener.raised = True
