"""[posterior], and the keys of other tables that follow from it."""

from math import isclose, sqrt
from typing import Any

from pydantic import PositiveFloat

from distlangevin.dynamics.rule import Automatic, Rule
from distlangevin.engine.settings import Communication
from distlangevin.engine.start import Zeros
from distlangevin.errors import InputError
from distlangevin.section import Section, key

LIKELIHOODS = "least_squares", "logistic", "softmax"
SAMPLERS = "primal_dual_langevin, overdamped, underdamped, nonreversible, dgd, sghmc, extra or gradient_tracking"
CHANGING_GRAPHS = "cycle", "matchings", "one_peer_exponential", "exponential", "base"


class Posterior(Section):
    """Sample the Bayesian posterior of a regression on every particle.

    It sets `dynamics.sigma` and the objective's `l2`, `l2_intercept` and `reduction`. Whatever is left open of the
    rule, the step, the friction and the coupling is chosen from the theory.
    """

    prior_scale: float = key("The prior is N(0, prior_scale^2 I), on an intercept too.", ge=1e-30, le=1e30)
    noise_scale: float | None = key("The standard deviation of a residual, for least squares.", None, ge=1e-30, le=1e30)
    tolerance: float = key(
        "The bias to allow in each particle's means and standard deviations, in posterior standard deviations.",
        0.05,
        ge=1e-4,
        le=0.5,
    )
    coupling: PositiveFloat | Automatic = key(
        "Multiplies the graph's weights. `auto` is 1 for a rule that mixes with W, or if `graph.strength` is given.",
        "auto",
    )

    @property
    def temperature(self) -> float:
        return 1.0 if self.noise_scale is None else self.noise_scale**2


def default_sampler(tables: dict[str, Any]) -> str:
    """Momentum with a stiff coupling is cheapest, but resonates unless every step applies the same symmetric L."""
    graph, communication, network = tables["graph"], tables["communication"], tables["network"]
    if network is not None and network.asynchronous:
        return "dgd"  # a dual variable or a tracked sum needs rounds that all particles share
    changing = graph.kind in CHANGING_GRAPHS or getattr(graph, "directed", False)
    plain = communication == Communication(aggregate=communication.aggregate)
    return "primal_dual_langevin" if plain and not changing else "gradient_tracking"


def implied_tables(posterior: Posterior, tables: dict[str, Any]) -> dict[str, Any]:
    """The tables that change, so that the Gibbs law of sum_i f_i is the posterior."""
    objective, rule = tables["objective"], tables["dynamics"]
    _refuse_other_models(posterior, objective)
    _refuse_other_rules(rule)
    l2 = posterior.temperature / posterior.prior_scale**2
    return {
        "objective": _with_keys(objective, "objective", l2=l2, l2_intercept=True, reduction="sum"),
        "dynamics": _with_keys(rule, "dynamics", sigma=sqrt(2 * posterior.temperature)),
        "init": tables["init"] or Zeros(),
    }


def _refuse_other_models(posterior: Posterior, objective: Any) -> None:
    if objective.kind not in LIKELIHOODS:
        raise InputError(
            f"[posterior] needs an objective with a likelihood ({', '.join(LIKELIHOODS)}), not {objective.kind}."
        )
    if objective.kind == "least_squares" and posterior.noise_scale is None:
        raise InputError("posterior.noise_scale is missing: least_squares needs the standard deviation of a residual.")
    if objective.kind != "least_squares" and posterior.noise_scale is not None:
        raise InputError(
            f"posterior.noise_scale has no meaning for {objective.kind}, which has no residual. Remove it."
        )
    if objective.l1 or objective.constraint is not None or objective.prox is not None:
        raise InputError("The prior of [posterior] is Gaussian, so remove objective.l1, constraint and prox.")


def _refuse_other_rules(rule: Rule) -> None:
    if not rule.noisy:
        raise InputError(f"[posterior] needs a sampler, but {rule.name} takes no noise. Use {SAMPLERS}.")
    if rule.sigma_schedule is not None:
        raise InputError("[posterior] fixes the temperature, so remove dynamics.sigma_schedule.")


def _with_keys(section: Section, table: str, **values: Any) -> Section:
    """A result's config.toml holds these keys, so they may be given, but only with these values."""
    for name, value in values.items():
        given = getattr(section, name)
        agrees = isclose(given, value, rel_tol=1e-9) if isinstance(value, float) else given == value
        if name in section.model_fields_set and not agrees:
            raise InputError(
                f"[posterior] sets {table}.{name} to {value}, but it is given as {given}. Remove that key."
            )
    return section.model_copy(update=values)
