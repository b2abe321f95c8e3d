"""The values of dynamics.kind."""

from distlangevin.dynamics.admm import Admm
from distlangevin.dynamics.all_reduce import AllReduce
from distlangevin.dynamics.chebyshev import Chebyshev
from distlangevin.dynamics.dgd import Dgd
from distlangevin.dynamics.dsgd import Dsgd
from distlangevin.dynamics.extra import Extra
from distlangevin.dynamics.gradient_tracking import GradientTracking
from distlangevin.dynamics.heavy_ball import HeavyBall
from distlangevin.dynamics.leimkuhler_matthews import LeimkuhlerMatthews
from distlangevin.dynamics.nids import Nids
from distlangevin.dynamics.nonreversible import Nonreversible
from distlangevin.dynamics.opapc import Opapc
from distlangevin.dynamics.overdamped import Overdamped
from distlangevin.dynamics.primal_dual_langevin import PrimalDualLangevin
from distlangevin.dynamics.proxskip import ProxSkip
from distlangevin.dynamics.push_diging import PushDiging
from distlangevin.dynamics.push_pull import PushPull
from distlangevin.dynamics.push_sum import PushSum
from distlangevin.dynamics.rule import Rule
from distlangevin.dynamics.sghmc import Sghmc
from distlangevin.dynamics.underdamped import Underdamped

_RULES = (
    *(Overdamped, Underdamped, HeavyBall, Nonreversible, PrimalDualLangevin, Sghmc),
    *(Dgd, Dsgd, AllReduce, GradientTracking, Extra, Nids, ProxSkip, Opapc, Admm),
    *(PushSum, PushDiging, PushPull, Chebyshev),
)
RULES: dict[str, type[Rule]] = {rule.kind: rule for rule in _RULES}
SCHEMES: dict[str, type[Rule]] = {"leimkuhler_matthews": LeimkuhlerMatthews}  # of `overdamped`
