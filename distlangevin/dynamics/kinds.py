"""The values of dynamics.kind."""

from distlangevin.dynamics.admm import Admm
from distlangevin.dynamics.chebyshev import Chebyshev
from distlangevin.dynamics.dgd import Dgd
from distlangevin.dynamics.dsgd import AllReduce, Dsgd
from distlangevin.dynamics.extra import Extra
from distlangevin.dynamics.gradient_tracking import GradientTracking
from distlangevin.dynamics.nids import Nids
from distlangevin.dynamics.nonreversible import Nonreversible
from distlangevin.dynamics.opapc import Opapc
from distlangevin.dynamics.overdamped import LeimkuhlerMatthews, Overdamped
from distlangevin.dynamics.primal_dual_langevin import PrimalDualLangevin
from distlangevin.dynamics.proxskip import ProxSkip
from distlangevin.dynamics.push_pull import PushPull
from distlangevin.dynamics.push_sum import PushDiging, PushSum
from distlangevin.dynamics.rule import Rule
from distlangevin.dynamics.sghmc import Sghmc
from distlangevin.dynamics.underdamped import HeavyBall, Underdamped

_RULES = (
    *(Overdamped, Underdamped, HeavyBall, Nonreversible, PrimalDualLangevin, Sghmc),
    *(Dgd, Dsgd, AllReduce, GradientTracking, Extra, Nids, ProxSkip, Opapc, Admm),
    *(PushSum, PushDiging, PushPull, Chebyshev),
)
RULES: dict[str, type[Rule]] = {rule.kind: rule for rule in _RULES}
SCHEMES: dict[str, type[Rule]] = {"leimkuhler_matthews": LeimkuhlerMatthews}  # of `overdamped`
