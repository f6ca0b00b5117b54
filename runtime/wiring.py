"""Builds each service once, from the types that its constructor names."""

import inspect
import typing
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

Service = TypeVar("Service")


class Wiring:
    """Only what assembles other parts holds this. Services, actors and routes just name what they need.

    A parameter of type `list[Base]` gets one instance of each subclass of `Base`, which is how a subject plugs into
    another without the other importing it.
    """

    def __init__(self) -> None:
        self._services: dict[Any, Any] = {Wiring: self}

    def provide(self, service_type: type[Service], service: Service) -> None:
        self._services[service_type] = service

    def get(self, service_type: type[Service]) -> Service:
        if service_type not in self._services:
            if typing.get_origin(service_type) is list:
                (base,) = typing.get_args(service_type)
                plugins = sorted(base.__subclasses__(), key=lambda plugin: plugin.__name__)
                self._services[service_type] = [self.get(plugin) for plugin in plugins]
            elif service_type.__module__ == "builtins":
                raise TypeError(f"cannot wire a parameter of type {service_type.__name__}")
            else:
                self._services[service_type] = self.bind(service_type)()
        return typing.cast(Service, self._services[service_type])

    def bind(self, function: Callable[..., Service], *passed_later: str) -> Callable[..., Service]:
        """Fills in the parameters of `function` that have no default, apart from those named."""
        needs = {
            name: parameter.annotation
            for name, parameter in inspect.signature(function, eval_str=True).parameters.items()
            if name not in passed_later
            and parameter.default is parameter.empty
            and parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        }
        return partial(function, **{name: self.get(needed) for name, needed in needs.items()})
