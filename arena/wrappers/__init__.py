"""Gymnasium wrappers. Each takes a single environment or a vector one."""

from .observe_history import ObserveHistory
from .record_regret import RecordRegret

__all__ = ["ObserveHistory", "RecordRegret"]
