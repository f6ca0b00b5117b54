"""Turns the fields of every `Settings` group into flags and `POSTHOUSE_…` variables."""

import enum
import os
import typing
from collections.abc import Iterable, Mapping
from ipaddress import ip_network
from pathlib import Path
from typing import Any

import click
import msgspec
from msgspec.structs import FieldInfo

from posthouse.wire.settings import Network, Secret, Settings


def variable(name: str) -> str:
    return f"POSTHOUSE_{name.upper()}"


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def options(groups: Iterable[type[Settings]]) -> list[click.Option]:
    return [_option(field) for group in groups for field in msgspec.structs.fields(group)]


def from_options(groups: Iterable[type[Settings]], values: Mapping[str, Any]) -> list[Settings]:
    return [group(**{field.name: _value(field, values) for field in msgspec.structs.fields(group)}) for group in groups]


def from_environment(groups: list[type[Settings]]) -> list[Settings]:
    with click.Command("settings", params=list(options(groups))).make_context("settings", []) as context:
        return from_options(groups, context.params)


def _option(field: FieldInfo) -> click.Option:
    value_type, meta = typing.get_args(field.type)
    shared: dict[str, Any] = {"help": meta.description, "show_envvar": True}
    if value_type is Secret:
        shared["help"] += f" A file that holds it; or set {variable(field.name)}."
        name = f"{field.name}_file"
        return click.Option([flag(name)], type=click.File(encoding="utf-8-sig"), envvar=variable(name), **shared)

    shared |= {"envvar": variable(field.name), "default": field.default, "show_default": bool(field.default)}
    if value_type is bool:
        return click.Option([f"{flag(field.name)}/--no-{flag(field.name)[2:]}"], **shared)
    if typing.get_origin(value_type) is tuple:
        is_networks = typing.get_args(value_type)[0] == Network
        return click.Option([flag(field.name)], multiple=True, metavar="CIDR" if is_networks else None, **shared)
    if issubclass(value_type, enum.Enum):
        value_type = click.Choice([member.value for member in value_type], case_sensitive=False)
    return click.Option([flag(field.name)], type=value_type, **shared)


def _value(field: FieldInfo, values: Mapping[str, Any]) -> Any:
    value_type = typing.get_args(field.type)[0]
    if value_type is Secret:
        file = values[f"{field.name}_file"]
        return (file.read() if file else os.environ.get(variable(field.name), "")).strip()
    value = values[field.name]
    try:
        if typing.get_origin(value_type) is tuple:
            value = [item.strip() for given in value for item in given.split(",") if item.strip()]
            if typing.get_args(value_type)[0] == Network:
                return tuple(ip_network(item, strict=False) for item in value)
        return msgspec.convert(value.strip() if isinstance(value, str) else value, field.type)
    except (ValueError, msgspec.ValidationError) as error:
        raise click.BadParameter(str(error), param_hint=flag(field.name)) from None


data_option = click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    default="data",
    envvar=variable("data"),
    show_default=True,
    show_envvar=True,
    help="The node's data folder.",
)
