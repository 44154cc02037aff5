"""Derivative-free searches over a box, all behind `Search.minimize`."""

from softassay_models.search.base import Search, Trials
from softassay_models.search.fireworks import Fireworks
from softassay_models.search.grid import Grid
from softassay_models.search.swarm import ChaosSwarm

__all__ = ["ChaosSwarm", "Fireworks", "Grid", "Search", "Trials"]
