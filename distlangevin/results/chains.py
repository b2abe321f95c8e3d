"""Trajectories as ArviZ's chains."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from distlangevin.errors import InputError

if TYPE_CHECKING:
    import xarray

STILL = 1e-9  # a chain that moves by less than this share of its largest value has stopped


def inference_data(trajectories: Sequence[xarray.Dataset | None], warmup: float) -> xarray.DataTree:
    """A chain for each trajectory. Particles are coupled, so they are a dimension, and never chains."""
    import xarray

    if not 0 <= warmup < 1:
        raise InputError(f"warmup is the share of the draws to drop, from 0 to below 1, but it is {warmup}.")
    chains = [trajectory["x"] for trajectory in trajectories if trajectory is not None]
    if len(chains) < len(trajectories):
        raise InputError("ArviZ needs the positions along the way. Run with record.states_every, such as 10.")
    steps = chains[0]["step"].to_numpy()
    if any(x.shape != chains[0].shape or not np.array_equal(x["step"], steps) for x in chains):
        raise InputError("The trials must have the same particles, dim and recorded steps to be chains.")

    first = int(warmup * len(steps))
    draws = np.stack([x[first:].to_numpy() for x in chains], dtype=float)
    sizes = np.stack([np.abs(x.to_numpy()).max(axis=0) for x in chains])
    if (np.ptp(draws, axis=1) <= STILL * sizes).any():
        warnings.warn(
            "Some coordinates do not move after the warm-up, so they are no samples, and ArviZ's ESS and R-hat "
            "mean nothing for them. To sample, set dynamics.sigma above 0.",
            stacklevel=3,
        )
    names = "chain", "draw", "particle", "dim"
    posterior = xarray.Dataset(
        {"x": (names, draws), "particle_mean": (("chain", "draw", "dim"), draws.mean(axis=2))},
        {name: np.arange(size) for name, size in zip(names, draws.shape, strict=True)},
    ).rename(dim="coordinate")  # ArviZ and xarray take `dim` as a keyword
    return xarray.DataTree.from_dict({"posterior": posterior})
