"""The config tables that steer the engine, and the job that root hands to every rank."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from pydantic import NonNegativeFloat, field_serializer, model_validator

from distlangevin.dynamics.rule import Rule
from distlangevin.engine.compressor import Compressor
from distlangevin.engine.interaction import PairForce
from distlangevin.engine.network.model import NetworkModel
from distlangevin.engine.observable_plan import ObservablePlan
from distlangevin.objectives.errors import RESULTS, ErrorPlan
from distlangevin.section import InputFile, Section, key
from distlangevin.tracing.operations import Context
from distlangevin.tracing.trace import Trace

STRETCH = 8192  # the most steps between returns to Python; tables by step are rings of this length
MEASURES = "loss", "consensus_error", "energy", "diameter", "clusters", *RESULTS  # in a row of statistics
MOST_STEPS = 2**31
LONGEST_DELAY = 1000  # steps
MOST_ROUNDS = 10_000  # in one exchange


class Record(Section):
    """What is written as the run goes."""

    every: int = key("Statistics at step 0, every so many steps, and the last step.", 10, ge=1, lt=MOST_STEPS)
    states_every: int = key(
        "All positions every so many steps, in trajectory.nc; 0 keeps none.", 0, ge=0, lt=MOST_STEPS
    )
    energy: bool = key("Add the column `energy`, V(x). Its exchange is booked under statistics.", False)
    gradient_norm: bool = key("Add the column `gradient_norm`: of F, or its gradient mapping, at the mean.", False)
    suboptimality: bool | None = key("True solves for F* at any cost, and false leaves the column out.", None)
    distance: bool | None = key("Likewise for x*. By default each is recorded where it is cheap.", None)
    mean: bool = key("Add the mean particle's coordinates, as the columns `mean_0`, `mean_1` and so on.", False)
    observables: InputFile | dict[str, InputFile | Callable[..., Any]] | None = key(
        "A file of functions of a particle, each of whose means becomes a column. Or a table from a name to the file "
        "that defines it or, from Python, to the function.",
        None,
    )
    gap: bool = key("Measure the generator's gap from the autocorrelation of a long, noisy run.", False)
    diameter: bool = key("Add the column `diameter`. Root gathers all positions for it.", False)
    clusters: bool = key("Add the column `clusters`. Root gathers all positions for it.", False)
    cluster_distance: float | None = key(
        "Particles this close are in one cluster. By default, a radius graph's largest radius.", None, gt=0
    )
    probe: bool | NonNegativeFloat | None = key(
        "Multiplies the cap on the work of measuring the rate; 0 or false is off. In sweeps it is off unless given.",
        None,
    )


class Stop(Section):
    """Stop at the first recorded step after 0 at which all the given limits hold."""

    suboptimality: float | None = key("Upper limit. The optimum is solved for if need be.", None, ge=0)
    distance: float | None = key("Upper limit, likewise.", None, ge=0)
    test_loss: float | None = key("Upper limit, with `objective.test_data`.", None)
    test_accuracy: float | None = key("Lower limit, likewise.", None, ge=0, le=1)
    consensus_error: float | None = key("Upper limit.", None, ge=0)
    gradient_norm: float | None = key("Upper limit, of F at the mean particle.", None, ge=0)
    loss_at_mean: float | None = key("Upper limit.", None)
    diameter: float | None = key("Upper limit.", None, ge=0)
    clusters: int | None = key("Upper limit.", None, ge=1, lt=2**31)
    above: dict[str, float] | None = key(
        "Levels to rise to, for observables, `order_parameter` or the mean's coordinates: `{mean_0 = 0.5}`.", None
    )
    below: dict[str, float] | None = key("Levels to fall to, likewise.", None)

    @model_validator(mode="after")
    def _can_hold(self) -> Self:
        for name, level in (self.above or {}).items():
            if (self.below or {}).get(name, level) < level:
                raise ValueError(
                    f"all limits must hold at once, and {name} cannot be both above and below these levels. To stop "
                    "when it leaves an interval, record its distance from the middle as an observable"
                )
        return self

    @property
    def limits(self) -> dict[str, float]:
        """Those on errors, which leave out the levels."""
        return self.model_dump(exclude_none=True, exclude={"above", "below"})

    @property
    def watched(self) -> list[str]:
        """The columns that have a level."""
        return [*(self.above or {}) | (self.below or {})]

    @property
    def is_set(self) -> bool:
        return bool(self.limits or self.watched)

    @property
    def tests_optimality(self) -> bool:
        return bool(self.limits.keys() - {"consensus_error", "diameter", "clusters"})


class Communication(Section):
    """How messages are sent. These keys combine, and act on graph edges, so results do not depend on the rank count."""

    every: int = key("Exchange every so many steps. In between, particles move uncoupled.", 1, ge=1, lt=MOST_STEPS)
    rounds: int = key("Make this many rounds of gossip wherever the rule mixes once.", 1, ge=1, le=MOST_ROUNDS)
    accelerate: bool = key("Give those rounds Chebyshev weights.", False)
    drop: float = key("The chance that a link is down in a step. An undirected one fails both ways.", 0.0, ge=0, lt=1)
    burst: int = key("Links fail for this many steps at a time.", 1, ge=1, lt=MOST_STEPS)
    compression: Literal["top_k", "random_k", "quantize", "sign", "float32"] | Compressor | None = key(
        "Send each state's change since its neighbours last heard, compressed. From Python, also a `Compressor`.", None
    )
    k: int | None = key("Coordinates that `top_k` and `random_k` keep; a tenth by default.", None, ge=1)
    bits: int | None = key("Per coordinate, for `quantize`; 4 by default.", None, ge=2, le=32)
    gain: float | None = key("Scales a compressed or delayed coupling; by default a stable one.", None, gt=0, le=1)
    dual_gain: float | None = key(
        "Scales dual updates, as in `nids`. By default a stable one if the step or the gain is automatic, else 1.",
        None,
        gt=0,
        le=1,
    )
    threshold: float | None = key("Send a state only once it has moved farther than this.", None, ge=0)
    threshold_decay: float = key("Multiplies the threshold at every step.", 1.0, gt=0, le=1)
    delay: int = key("Use each message this many steps after it was sent.", 0, ge=0, le=LONGEST_DELAY)
    aggregate: bool = key("On a complete graph, send one sum per pair of ranks, not every state.", False)

    @model_validator(mode="after")
    def _keys_belong(self) -> Self:
        needs = {
            "k": (self.k is None or self.compression in ("top_k", "random_k"), "top_k or random_k compression"),
            "bits": (self.bits is None or self.compression == "quantize", 'compression = "quantize"'),
            "gain": (self.gain is None or self.lossy or self.delay, "compression, threshold or delay"),
            "burst": (self.burst == 1 or self.drop > 0, "drop"),
            "threshold_decay": (self.threshold_decay == 1 or self.threshold is not None, "threshold"),
        }
        for name, (met, need) in needs.items():
            if not met:
                raise ValueError(f"{name} has no effect without {need}")
        return self

    @field_serializer("compression")
    def _by_name(self, compression: str | Compressor | None) -> str | None:
        return None if compression is None else str(compression)  # code cannot be saved, so a file can only name it

    @property
    def compiled(self) -> bool:
        return not isinstance(self.compression, Compressor)

    @property
    def lag(self) -> int:
        """The delay, counted in steps that exchange."""
        return -(-self.delay // self.every)

    @property
    def lossy(self) -> bool:
        """Neighbours see a copy of each state that lags behind it."""
        return self.compression is not None or self.threshold is not None


class Checkpoints(Section):
    """When to save. A run also saves at its end, and on SIGTERM, SIGINT and SIGUSR1."""

    every_seconds: float = key("Of wall time.", 300.0, gt=0)
    every_steps: int | None = key("Also at multiples of this step.", None, ge=1, lt=MOST_STEPS)


@dataclass(frozen=True)
class Job:
    """What every rank knows of a run."""

    seed: int
    steps: int
    nodes: int
    dim: int
    rule: Rule
    record: Record
    stop: Stop
    communication: Communication
    checkpoint: Checkpoints
    context: Context
    errors: ErrorPlan
    dtype: str = "float64"  # of states and messages
    force: PairForce | None = None  # None for linear springs
    observables: ObservablePlan = field(default_factory=ObservablePlan)
    network: NetworkModel | None = None
    moments: bool = False  # whether each particle accumulates its means and variances

    def trace(self) -> Trace:
        """Each rank traces its own copy of the rule, which may hold what cannot be sent."""
        return Trace(self.rule, self.context, self.seed)

    @property
    def extra_statistics(self) -> list[str]:
        names = "energy", "gradient_norm", "diameter", "clusters"
        asked_for = [name for name in names if getattr(self.record, name) or name in self.stop.limits]
        if self.network is not None:
            asked_for.append("network_seconds")
        return [*asked_for, *self.errors.columns, *self.observables.columns]
