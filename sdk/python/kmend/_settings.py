"""Reads a plugin's dataclass fields as its settings."""

import dataclasses
import typing
from collections.abc import Callable
from dataclasses import dataclass

from ._plugin import Plugin


def _boolean(text: str) -> bool:
    if text.strip().lower() not in ("true", "false"):
        raise ValueError
    return text.strip().lower() == "true"


_TYPES: dict[object, tuple[str, Callable[[str], object]]] = {
    str: ("string", str),
    int: ("integer", int),
    float: ("number", float),
    bool: ("boolean", _boolean),
    list[str]: ("list of string", lambda text: [item.strip() for item in text.split(",") if item.strip()]),
}
_RESERVED = ("type", "predicate", "negate", "sha256", "plugin.version", "plugin.env")


@dataclass(frozen=True)
class Setting:
    field: str
    key: str
    type: str
    parse: Callable[[str], object]
    default: str | None
    help: str
    secret: bool


def declared(plugin: type[Plugin]) -> list[Setting]:
    """Raises TypeError for a mistake in the declaration."""
    if "__dataclass_fields__" not in vars(plugin):
        raise TypeError(f"{plugin.__name__} needs the decorator @dataclass")
    hints, settings = typing.get_type_hints(plugin), []
    for field in dataclasses.fields(typing.cast(typing.Any, plugin)):
        if "help" not in field.metadata:
            continue
        key = field.name.replace("_", ".")
        if hints[field.name] not in _TYPES or key in _RESERVED:
            raise TypeError(f"{field.name} must be a str, int, float, bool or list[str], and not named {', '.join(_RESERVED)}")
        default = field.default if field.default_factory is dataclasses.MISSING else ",".join(field.default_factory())
        text = None if default is dataclasses.MISSING else str(default).lower() if isinstance(default, bool) else str(default)
        settings.append(
            Setting(field.name, key, *_TYPES[hints[field.name]], text, field.metadata["help"], field.metadata["secret"])
        )
    return settings


def configure(plugin: type[Plugin], values: dict[str, bytes]) -> Plugin | list[str]:
    """Returns the plugin, or every problem with the values, which it never quotes."""
    arguments, problems = {}, []
    for setting in declared(plugin):
        try:
            arguments[setting.field] = setting.parse(values[setting.key].decode())
        except KeyError:
            if setting.default is None:
                problems.append(f'setting "{setting.key}" is required')
        except ValueError:
            problems.append(f'setting "{setting.key}" is not a valid {setting.type}')
    try:
        return problems or plugin(**arguments)
    except ValueError as error:
        return [str(error)]
