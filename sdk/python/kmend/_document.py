"""Documents, and the values in them; docs/internals/protocol.md has their grammar.

A node is a value as the json module reads it from a document, so a list is a tag and what follows it.
"""

import base64
import decimal
import json
import math
import re
from collections.abc import Mapping
from json.encoder import encode_basestring_ascii as _quote
from typing import Any

from ._errors import FieldError

Node = Any

# Two more tags arise only here. An "opened" string has the node of the JSON in it after its own.
# Once that is edited the string is "stale", as only the host knows how its new text is spelled.
OPENED, STALE = "opened", "stale"

_SURROGATE = re.compile("[\ud800-\udfff]")
_STRAY_NULS = re.compile(r'("(?:[^"\\]|\\.)*+")|\0', re.DOTALL)
_LONE_HALVES = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|\\u(d[89a-f][0-9a-f]{2})", re.IGNORECASE)


def integer(digits: str) -> int:
    return int(decimal.Decimal(digits))  # int() refuses a text of more than 4,300 digits


_decode = json.JSONDecoder(parse_float=decimal.Decimal).raw_decode
_decode_long = json.JSONDecoder(parse_float=decimal.Decimal, parse_int=integer).raw_decode


def load(line: bytes, side: str) -> Node:
    try:
        try:
            root = _decode(line.decode())[0]
        except ValueError:
            root = _decode_long(line.decode())[0]
    except RecursionError:
        raise FieldError(f"the {side} nests too deeply for Python to read") from None
    except decimal.InvalidOperation:
        raise FieldError(f"the {side} has a number whose exponent is too large for Python to read") from None
    if type(root) is list and root[0] == "unreadable":
        raise FieldError(root[1], retriable=root[2])
    return root


def _bytes_of(text: str) -> bytes:
    """Undoes surrogateescape. Any other half of a pair gets the three bytes that stand for its escape in JSON."""
    return b"".join(c.encode(errors="surrogateescape" if "\udc80" <= c <= "\udcff" else "surrogatepass") for c in text)


def text_of(node: Node) -> str | None:
    """Returns the text of a string, and None for any other node."""
    if type(node) is str:
        return node
    if type(node) is not list:
        return None
    if node[0] == "text":
        return base64.b64decode(node[1]).decode(errors="surrogateescape")
    if node[0] == STALE:
        raise FieldError("a string cannot be read whole once the JSON in it is edited; read it before, or read its fields")
    return text_of(node[1]) if node[0] in ("json", "coded", OPENED) else None


def value_of(node: Node) -> Any:
    """Returns what an author gets for a node. It shares no list or dict with it."""
    if type(node) is dict:
        return {name: value_of(member) for name, member in node.items()}
    if type(node) is not list:
        return node
    match node[0]:
        case "list":
            return [value_of(element) for element in node[1:]]
        case "members":
            return {text_of(member[0]): value_of(member[1]) for member in node[1:]}
        case "bytes":
            return base64.b64decode(node[1])
        case "float":
            return float(node[1])
        case "symbol":
            return text_of(node[1])
        case "coded":
            return value_of(node[2])
    return text_of(node)


def node_of(value: Any) -> Node:
    """Returns the node of a value that an author gives. It shares no list or dict with it."""
    if value is None or type(value) in (str, bool, int):
        return value
    if isinstance(value, str):
        return str.__str__(value)  # str() of an enum is its name
    if isinstance(value, int):
        return int(value)
    if isinstance(value, decimal.Decimal):
        return value if value.is_finite() else node_of(math.nan if value.is_nan() else float(value))
    if isinstance(value, float):
        return ["float", json.dumps(float(value))]
    if isinstance(value, bytes | bytearray | memoryview):
        return ["bytes", base64.b64encode(value).decode()]
    if isinstance(value, list | tuple):
        return ["list", *map(node_of, value)]
    if isinstance(value, Mapping) and all(isinstance(name, str) for name in value):
        return {node_of(name): node_of(value[name]) for name in sorted(value)}  # as the host writes new members
    raise FieldError(
        f"cannot be set to this {type(value).__name__}; "
        "use None, a bool, an int, a float, a Decimal, a str, bytes, a list, or a dict with str keys"
    )


def dump_text(text: str) -> str:
    if text.isascii() or not _SURROGATE.search(text):
        return _quote(text)
    return f'["text","{base64.b64encode(_bytes_of(text)).decode()}"]'


def dump(node: Node) -> str:
    """Writes a result of node_of."""
    if type(node) is str:
        return dump_text(node)
    if type(node) is dict:
        return '["members"' + "".join(f",[{dump_text(name)},{dump(member)}]" for name, member in node.items()) + "]"
    if type(node) is list:
        return "[" + ",".join(map(dump, node)) + "]"
    if node is None:
        return "null"
    if type(node) is bool:
        return "true" if node else "false"
    return str(decimal.Decimal(node))  # str() refuses an int of more than 4,300 digits


class _Members(list[tuple[str, Any]]):
    """An object as the json module reads it, with any repeated names."""


_decode_embedded = json.JSONDecoder(
    parse_float=decimal.Decimal, parse_int=integer, object_pairs_hook=_Members, strict=False
).decode


def _embedded_node(value: Any) -> Node:
    if type(value) is _Members:
        return ["members", *([name, _embedded_node(member)] for name, member in value)]
    if type(value) is list:
        return ["list", *map(_embedded_node, value)]
    return node_of(value)


def _as_host_sends(escape: re.Match[str]) -> str:
    """Gives half a pair its three bytes, so that it differs from a byte that is not UTF-8."""
    if not escape[1]:
        return escape[0]
    return chr(int(escape[1], 16)).encode(errors="surrogatepass").decode(errors="surrogateescape")


def opened(node: Node, *, marked: bool) -> Node | None:
    """Returns a string's node with the JSON that it holds, or None. Unless its schema marks it, a bare number is no JSON."""
    text = text_of(node)
    if text is None or text.startswith("\0"):
        return None
    text = text.removeprefix("\ufeff")
    if "\0" in text:  # such as the terminator of a C string
        text = _STRAY_NULS.sub(lambda found: found[1] or " ", text)
    if not marked and not text.lstrip(" \t\r\n").startswith(("{", "[", '"')):
        return None
    try:
        return [OPENED, node, _embedded_node(_decode_embedded(_LONE_HALVES.sub(_as_host_sends, text)))]
    except ValueError:
        return None  # the host fails the record if a path leads into what only starts like JSON
