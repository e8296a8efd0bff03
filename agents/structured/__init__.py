"""The recommended agent. docs/structured.md explains it."""

from .agent import StructuredAgent

__all__ = ["StructuredAgent"]
