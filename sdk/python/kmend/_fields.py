"""The fields of a key or value. Reads are answered from the host's document, and edits are noted for the host to make."""

import sys
from collections.abc import Callable
from typing import Any

from . import _document, _walk
from ._document import Node, dump, dump_text, value_of
from ._errors import FieldError
from ._paths import Path, Paths, Place, parsed, path_of
from ._walk import Spot

_SCALARS = (str, int, bool)


def _node_for(value: Any, paths: Paths) -> Node:
    try:
        return _document.node_of(value)
    except FieldError as error:
        raise FieldError(f"the field {str(paths) or '*'} {error}") from None


def _is_among(text: str, constants: tuple[Any, ...] | frozenset[Any]) -> bool:
    return text in constants or any(type(c) in (tuple, frozenset) and _is_among(text, c) for c in constants)


def _typed_like(old: Node, new: Node) -> Node:
    """Gives a new node what the schema said of the old one, since that schema stays."""
    tag = old[0] if type(old) is list else None
    if type(new) is str:
        # An empty symbol is a string of Protobuf that was absent, and is now there.
        if tag == "symbol" and (old[1] or not new):
            return ["symbol", new]
        return ["json", new] if _walk.is_marked(old) else new
    if type(new) is dict and (type(old) is dict or tag == "members"):
        # Members that stay keep their order and their aliases.
        members = old[1:] if tag else old.items()
        stay = {text: rest for name, *rest in members if (text := _document.text_of(name)) in new}
        kept = [[name, _typed_like(before, new[name]), *aliases] for name, (before, *aliases) in stay.items()]
        return ["members", *kept, *([name, member] for name, member in new.items() if name not in stay)]
    if type(new) is list and new[0] == tag == "list":
        return ["list", *(_typed_like(old[min(i, len(old) - 1)] if old[1:] else None, new[i]) for i in range(1, len(new)))]
    return new


def _is_same(old: Node, new: Node) -> bool:
    try:
        return dump(_document.node_of(value_of(old))) == dump(new)
    except FieldError:  # it has a string whose JSON was edited
        return False


def _replace(spot: Spot, node: Node) -> None:
    """Changes the document as the host will change the data, so that later reads see the edit."""
    old = spot.holder[spot.key]
    if type(old) in (list, dict):
        if _is_same(old, node):  # the host leaves its bytes alone, with any repeated names
            return
        node = _typed_like(old, node)
    spot.holder[spot.key] = node
    spot.touch()


def _add(spot: Spot, path: Path, node: Node) -> None:
    """Gives a node a member, and that the rest of the path. Where that cannot be, the host fails the record."""
    for segment in reversed(path[1:]):
        node = {segment.name: node}
    if spot.holder[spot.key] is None:
        spot.holder[spot.key] = {}
    spot = _walk.enter(spot) or spot
    parent = spot.holder[spot.key]
    if type(parent) is dict:
        parent[path[0].name] = node
    elif type(parent) is list and parent[0] == "members":
        parent.append([path[0].name, node])
    spot.touch()


class Fields:
    """What is inside a key or value, whatever its format. Bytes that are not edited stay as they were.

    Values are None, bool, int, Decimal, float, str, bytes, list and dict. A float is one that a schema
    declares, NaN or an infinity; any other fraction is a Decimal. Lists and dicts are copies. A str has
    bytes that are not UTF-8 as errors="surrogateescape" gives them, and they are written back as they were.

    Null and empty data have no fields. For data that cannot be read, each method raises FieldError.
    kmend makes the edits once mend returns, and fails the record if one cannot be made.
    """

    __slots__ = ("_side", "_line", "_log", "_root", "_edited", "_removed", "_is_visiting")

    def __init__(self, side: str, line: bytes, log: list[str]) -> None:
        """Is for the SDK. A plugin gets its fields from the record."""
        self._side = side
        self._line = line
        self._log = log
        self._root: list[Node] | None = None  # once it is loaded: the document, or nothing
        self._edited = False
        self._removed = False
        self._is_visiting = False

    def _named(self, paths: tuple[Path, ...]) -> list[Spot]:
        if self._root is None:
            self._root = [_document.load(self._line, self._side)] if self._line else []
        return _walk.named(Spot(self._root, 0, (), None, ()), paths, []) if self._root else []

    def _strings(self, paths: Paths) -> list[tuple[Spot, str]]:
        found: list[tuple[Spot, str]] = []
        for spot in self._named(paths._selected):
            _walk.strings(spot, found)
        return found

    def _note(self, verb: str, paths: Paths, rest: str = "") -> None:
        self._log.append(f'["{self._side}","{verb}",{paths._dumped}{rest}]')

    def _note_visit(self, verb: str, paths: Paths, count: int, changes: str = "") -> None:
        # A field that is removed from Protobuf is still there for the host, as unset.
        self._note(verb, paths, f",{'null' if self._removed and verb == 'fields' else count},[{changes}]")

    def _begin_edit(self) -> None:
        if self._is_visiting:
            raise FieldError(f"a function that is given to edit or edit_strings must not edit the {self._side} itself")

    def _visit(self, verb: str, paths: Paths, found: list[tuple[Spot, Any]], edit: Callable[[Any], Any]) -> int:
        self._begin_edit()
        self._is_visiting = True
        try:
            results = [edit(old) for _, old in found]
        except BaseException:
            self._note_visit(verb, paths, len(found))  # so that the host can tell if it was given ciphertext
            raise
        finally:
            self._is_visiting = False
        if verb == "strings" and results == [old for _, old in found]:
            self._note_visit(verb, paths, len(found))
            return len(found)
        changed = []
        earlier: dict[Place, int] = {}
        for (spot, old), new in zip(found, results, strict=True):
            number = earlier[spot.place] = earlier.get(spot.place, -1) + 1
            if verb == "strings" and not isinstance(new, str):
                raise FieldError(f"the function that is given to edit_strings must return a str, not {type(new).__name__}")
            if type(new) is not type(old) or type(new) not in _SCALARS or new != old:
                changed.append((spot, number, _node_for(new, paths)))
        changes = ",".join([f"[{dump_text(path_of(*spot.place))},{number},{dump(node)}]" for spot, number, node in changed])
        self._note_visit(verb, paths, len(found), changes)
        for spot, _, node in changed:
            _replace(spot, node)
            self._edited = True
        return len(found)

    def get(self, path: Paths | str = "", default: Any = None) -> Any:
        """Returns the value at one path without a *, or the default. The empty path names the whole.

        Of members with one name, the last counts.
        """
        paths = parsed(path) if isinstance(path, str) else path
        if paths._single is None:
            raise FieldError(f"the path {paths} names many fields; read them with find")
        spots = self._named(paths._selected)
        self._note_visit("fields", paths, len(spots))
        return value_of(spots[-1].holder[spots[-1].key]) if spots else default

    def __contains__(self, paths: Paths | str) -> bool:
        """Says whether there is a field at the paths, if only a null one."""
        paths = parsed(paths) if isinstance(paths, str) else paths
        spots = self._named(paths._selected)
        self._note_visit("fields", paths, len(spots))
        return bool(spots)

    def find(self, paths: Paths | str) -> list[tuple[str, Any]]:
        """Returns the path and the value of each field at the paths. Names can be data, so keep those paths out of errors."""
        paths = parsed(paths) if isinstance(paths, str) else paths
        spots = self._named(paths._selected)
        self._note_visit("fields", paths, len(spots))
        return [(path_of(*spot.place), value_of(spot.holder[spot.key])) for spot in spots]

    def strings(self, paths: Paths | str = "") -> list[tuple[str, str]]:
        """Returns the path and the text of each string that edit_strings would visit."""
        paths = parsed(paths) if isinstance(paths, str) else paths
        found = self._strings(paths)
        self._note_visit("strings", paths, len(found))
        return [(path_of(*spot.place), text) for spot, text in found]

    def edit_strings(self, paths: Paths | str, edit: Callable[[str], str]) -> int:
        """Gives each string at or beneath the paths the text that edit returns for it, and returns their number.

        Bytes, enums and the names of members are no strings. Characters that remain keep their spelling.
        """
        paths = parsed(paths) if isinstance(paths, str) else paths
        return self._visit("strings", paths, self._strings(paths), edit)

    def edit(self, paths: Paths | str, edit: Callable[[Any], Any]) -> int:
        """Gives each field at the paths, whatever its type, the value that edit returns for it, and returns their number."""
        paths = parsed(paths) if isinstance(paths, str) else paths
        found = [(spot, value_of(spot.holder[spot.key])) for spot in self._named(paths._selected)]
        return self._visit("fields", paths, found, edit)

    def set(self, paths: Paths | str, value: Any) -> int:
        """Gives each field at the paths a value, and returns their number. It never adds a field, as put does."""
        paths = parsed(paths) if isinstance(paths, str) else paths
        # The old values are not needed, and ... is unlike any new one.
        return self._visit("fields", paths, [(spot, ...) for spot in self._named(paths._selected)], lambda _: value)

    def put(self, path: str, value: Any) -> None:
        """Gives the field at one path a value, and adds it if it is missing, with any objects on the way.

        Null data stays null. The empty path replaces the whole, even if that is null or unreadable.
        """
        self._begin_edit()
        paths = parsed(str(path))
        if paths._single is None:
            raise FieldError(f"the path {paths} names many fields, so none can be added; change them with set")
        node = _node_for(value, paths)
        written = dump(node)
        if paths._single:
            self._put(paths._single, value)
        else:
            self._root = [] if value is None else [node]
        self._note("put", paths, "," + written)
        self._edited = True

    def _put(self, path: Path, value: Any) -> None:
        spots = self._named((path,))
        for spot in spots:
            _replace(spot, _document.node_of(value))
        end = len(path)
        while not spots and end > 0 and self._root != [None]:
            end -= 1
            spots = self._named((path[:end],))
            for spot in spots:
                _add(spot, path[end:], _document.node_of(value))

    def remove(self, paths: Paths | str) -> None:
        """Takes away the members, entries and elements at the paths. With no paths, nothing is removed.

        kmend reports a path that never matched if it is a setting's, or a literal of the calling function.
        For a field that may be missing from all records, ask first with "in".
        """
        self._begin_edit()
        # Any other text may have been made from a record, which a report must not quote.
        is_literal = type(paths) is str and _is_among(paths, sys._getframe(1).f_code.co_consts)
        paths = parsed(paths) if isinstance(paths, str) else paths
        for spot in reversed(self._named(paths._listed) if paths else []):
            if spot.holder is spot.parent:
                del spot.parent[spot.key]
            else:
                spot.parent[:] = [member for member in spot.parent if member is not spot.holder]
            spot.touch()
        self._note("remove", paths, ",true" if is_literal else "")
        self._edited = True
        self._removed = True
