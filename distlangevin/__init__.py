"""Interacting Langevin dynamics and decentralized optimization on MPI, with every message counted."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names load on first use, so that importing the package starts no MPI and loads no large library.
_HOMES = {
    "run": "api",
    "predict": "theory.api",
    "spectrum": "theory.api",
    "sweep": "studies.api",
    "compare": "studies.api",
    "design_graph": "studies.api",
    "write_report": "report.api",
    "plot": "report.api",
    "to_arviz": "report.api",
    "load": "results.result",
    "Result": "results.result",
    "Diverged": "results.result",
    "Interrupted": "results.result",
    "InputError": "errors",
    "Rule": "dynamics.rule",
    "Compressor": "engine.compressor",
    "kernel": "jit.kernel",
}
__all__ = [
    "Compressor",
    "Diverged",
    "InputError",
    "Interrupted",
    "Result",
    "Rule",
    "compare",
    "design_graph",
    "kernel",
    "load",
    "plot",
    "predict",
    "run",
    "spectrum",
    "sweep",
    "to_arviz",
    "write_report",
]

if TYPE_CHECKING:
    from distlangevin.api import run
    from distlangevin.dynamics.rule import Rule
    from distlangevin.engine.compressor import Compressor
    from distlangevin.errors import InputError
    from distlangevin.jit.kernel import kernel
    from distlangevin.report.api import plot, to_arviz, write_report
    from distlangevin.results.result import Diverged, Interrupted, Result, load
    from distlangevin.studies.api import compare, design_graph, sweep
    from distlangevin.theory.api import predict, spectrum


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
