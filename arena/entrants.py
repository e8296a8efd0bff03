"""An entrant: something that builds agents, with its options and its label."""

import dataclasses
import inspect
from functools import cached_property
from importlib.metadata import entry_points
from typing import Any

from bandit_arena.agents import catalog
from bandit_arena.core import checks
from bandit_arena.core.module_names import is_package_module

from .brackets import split_options, with_options
from .usercode.fingerprint import Fingerprint
from .usercode.model_file import PREFIX, ModelFile
from .usercode.ownership import get_module_name, get_plugin_package
from .usercode.payload import SerializedPayload, pickle_object
from .usercode.reference import MissingName, Reference
from .usercode.snapshots import StateSnapshot, take_snapshot

ENTRY_POINT_GROUP = "bandit_arena.agents"


@dataclasses.dataclass(frozen=True, eq=False)
class Entrant:
    label: str
    source: Any
    """A built-in agent's name, a `Reference` to a plug-in, a `ModelFile`, or any factory."""
    options: dict[str, Any]

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.source, str)

    @property
    def is_named_code(self) -> bool:
        """Whether it is a file or a module to load, which this process has never run."""
        return isinstance(self.source, Reference | ModelFile)

    @property
    def is_plugin(self) -> bool:
        """Whether it runs user code, which could keep state between runs."""
        if self.is_built_in:
            return False
        return self.is_named_code or not is_package_module(get_module_name(self.source))

    @property
    def is_pretrained(self) -> bool:
        return isinstance(self.source, ModelFile)

    @property
    def uses_torch(self) -> bool:
        return self.is_pretrained or (self.is_built_in and self.source in catalog.EXTRAS)

    @property
    def why_missing(self) -> str | None:
        return catalog.why_missing(self.source) if self.is_built_in else None

    def with_options(self, options: dict[str, Any]) -> Entrant:
        """Its label says so."""
        label = with_options(self.label, options)
        return dataclasses.replace(self, label=label, options=self.options | options)

    def require_installed(self) -> None:
        if self.why_missing:
            raise ValueError(f"{self.label} is {self.why_missing}")

    def factory(self) -> Any:
        """Loads it in this process, and checks that it takes these options."""
        self.require_installed()
        source = self.source.load() if isinstance(self.source, Reference) else self.source
        return checked_factory(source, self.options)

    @cached_property
    def snapshot(self) -> StateSnapshot | None:
        """The state of a plug-in that is in this process's memory. Read it before any run."""
        if self.is_named_code or not self.is_plugin:
            return None
        return take_snapshot(self.source, self.options)

    @cached_property
    def payload(self) -> SerializedPayload:
        """`(source, options)` for a worker. Raises a ValueError if they cannot be pickled."""
        if self.snapshot:
            return SerializedPayload.from_pickled(self.snapshot.get_pickled())
        pickled = pickle_object((self.source, self.options), get_module_name(self.source))
        reference = self.source if isinstance(self.source, Reference) else None
        return SerializedPayload.from_pickled(pickled, reference)

    @cached_property
    def fingerprint(self) -> Fingerprint:
        module_name = get_module_name(self.source)
        package = get_plugin_package(self.source) if self.snapshot else None
        fingerprint = Fingerprint.of(self.source, self.options, module_name, package)
        if self.snapshot and self.snapshot.is_superseded:  # Runs do not start from the memory.
            return fingerprint._replace(digest=fingerprint.digest + self.snapshot.digest.value)
        return fingerprint


def make_entrant(spec: Any, label: str | None = None, /, **options: Any) -> Entrant:
    """`spec` is text such as "thompson(pooled=True)" or "my_agent.py:MyAgent", or a factory."""
    if isinstance(spec, Entrant):
        return dataclasses.replace(spec, label=label or spec.label, options=spec.options | options)
    if not isinstance(spec, str):
        if not callable(spec):
            raise ValueError(
                f"an agent is a name, a class or a factory, since each run builds its own: {spec!r}"
            )
        name = getattr(getattr(spec, "func", spec), "__name__", type(spec).__name__)
        return Entrant(label or name, catalog.built_in_name(spec) or spec, options)

    name, typed = split_options(spec)
    source: Any = name
    options |= typed
    if name.startswith(PREFIX):
        source = ModelFile.read(name.removeprefix(PREFIX), options.pop("normalize", None))
    elif name not in catalog.BUILT_IN:
        installed = {} if ":" in name else installed_plug_ins()
        if name.endswith(".py"):
            raise ValueError(f"name the class too, as in {name}:MyAgent")
        if name.lower().endswith(".zip"):
            raise ValueError(f"name a model that SB3 saved as {PREFIX}{name}")
        if ":" not in name and name not in installed:
            raise ValueError(checks.unknown("agent", name, [*catalog.BUILT_IN, *installed]))
        source = Reference.parse(installed.get(name, name))
    return Entrant(label or spec, source, options)


def class_named(spec: Any) -> Any:
    """The class of an agent that is loaded, and so has its options already."""
    entrant = make_entrant(spec)
    if entrant.options:
        raise ValueError(f"a saved agent keeps its own options: drop those of {entrant.label}")
    return entrant.factory()


def installed_plug_ins() -> dict[str, str]:
    return {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}


def checked_factory(source: Any, options: dict[str, Any]) -> Any:
    """The class or factory behind a loaded source. Raises MissingName for an unknown option."""
    factory = catalog.agent_class(source) if isinstance(source, str) else source
    if not callable(factory):
        raise MissingName(f"{factory!r} is not a class or a factory")
    known = option_defaults(factory)
    for name in options:
        if known is not None and name not in known:
            raise MissingName(checks.unknown("option", name, known))
    return factory


def option_defaults(factory: Any) -> dict[str, Any] | None:
    """The options after `problem` and `rng`, or None if it takes any."""
    if hasattr(factory, "option_defaults"):
        return factory.option_defaults()
    own_init = isinstance(factory, type) and inspect.isfunction(factory.__init__)  # type: ignore[misc]
    signature = checks.get_signature(factory.__init__ if own_init else factory)
    parameters = list(signature.parameters.values())
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return None
    return {parameter.name: parameter.default for parameter in parameters[2 + own_init :]}
