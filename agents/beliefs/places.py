"""Makes distances on the globe available to compiled code."""

from bandit_arena.core import geometry

from ..engine.compiling import kernel

distance_km = kernel(geometry.distance_km)
