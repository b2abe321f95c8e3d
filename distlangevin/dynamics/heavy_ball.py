from typing import ClassVar

from distlangevin.dynamics.underdamped import Underdamped


class HeavyBall(Underdamped):
    """The heavy ball: x'' + gamma x' + g + Lx = 0, which is underdamped Langevin without noise.

    Source: Polyak (1964). Stable for h^2 lam < 4. Sends x. Choose it to optimize or average faster than
    gradient flow: at critical damping, rounds grow like 1/sqrt(lambda2) and not 1/lambda2.
    """

    kind: ClassVar = "heavy_ball"
    noisy: ClassVar = False
