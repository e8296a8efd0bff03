"""The state of a plug-in before its first run, from which a new process can start it."""

import os
from typing import Any, NamedTuple

from .digest import Digest, VariableKey
from .ownership import get_module_name, get_plugin_package
from .payload import PickledObject, pickle_object


class StateSnapshot:
    """An agent factory and its options, with the variables of their code, at one moment.

    Attributes:
        environment: The environment variables at that moment.
        digest: The digest of the state at that moment.
        is_superseded: Whether runs in this process have since changed the state in a way that
            affects results. Every further run must then start from this snapshot.
    """

    def __init__(self, factory: Any, options: dict[str, Any], digest: Digest) -> None:
        self.environment = dict(os.environ)
        self.digest = digest
        self.is_superseded = False
        self._factory = factory
        self._options = options
        self._pickled: PickledObject | ValueError
        try:
            module_name = get_module_name(factory)
            package = get_plugin_package(factory)
            self._pickled = pickle_object((factory, options), module_name, package)
        except ValueError as error:  # It matters only if a run needs another process.
            self._pickled = error

    def get_pickled(self) -> PickledObject:
        """Return the pickled `(factory, options)`. Raise a ValueError if they do not pickle."""
        if isinstance(self._pickled, ValueError):
            raise self._pickled
        return self._pickled

    def has_state_changed(self) -> bool:
        """Return whether any variable of the plug-in now differs from this snapshot."""
        return _compute_state_digest(self._factory, self._options).value != self.digest.value

    def mark_superseded(self) -> None:
        """Record that the current state was left by runs, so that no later call starts from it."""
        self.is_superseded = True
        final_digest = _compute_state_digest(self._factory, self._options)
        changed_variables = {
            key: digest
            for key, digest in final_digest.variable_digests.items()
            if self.digest.variable_digests.get(key) != digest
        }
        _leftovers[final_digest.value] = _LeftoverState(self, final_digest, changed_variables)


class _LeftoverState(NamedTuple):
    snapshot: StateSnapshot
    final_digest: Digest
    changed_variables: dict[VariableKey, bytes]


_leftovers: dict[str, _LeftoverState] = {}
"""The states that runs have left in this process and that affect results, by digest."""


def take_snapshot(factory: Any, options: dict[str, Any]) -> StateSnapshot:
    """Return the plug-in's current state or, if earlier runs left that state, the one before them.

    Raises:
        ValueError: If the state is partly the user's and partly left by earlier runs.
    """
    digest = _compute_state_digest(factory, options)
    if digest.value in _leftovers:
        return _leftovers[digest.value].snapshot
    for leftover in _leftovers.values():
        for key, variable_digest in leftover.changed_variables.items():
            if digest.variable_digests.get(key) == variable_digest:
                raise ValueError(
                    f"the variable {key[1]!r} still holds what earlier runs wrote to it, which "
                    "could help later runs. Reset it or define it again"
                )
    return StateSnapshot(factory, options, digest)


def _compute_state_digest(factory: Any, options: dict[str, Any]) -> Digest:
    return Digest([factory, options], get_plugin_package(factory), persistent=False)
