"""The frames that carry records; docs/internals/protocol.md describes them."""

import dataclasses
import struct
from collections.abc import Iterator

from ._plugin import Format, Origin, Record

_MAGIC = b"KMF\x01"
_HEADER = struct.Struct("<4sHHIIII")
_REQUEST = struct.Struct("<IIiiiiqqII")
_REPLY = struct.Struct("<IIiiiIII")
_PAIR = struct.Struct("<ii")
_SAME = -2
_MAX_TEXT = 4096

REPLACE, DROP, FAIL, RETRY = 1, 2, 3, 4


# A frozen dataclass is slow to make in the usual way, so its slots are filled directly.
_set_topic, _set_partition, _set_offset, _set_timestamp, _set_key_format, _set_value_format = (
    vars(Origin)[each.name].__set__ for each in dataclasses.fields(Origin)
)


def read_request(frame: bytes, key_format: Format = Format.UNKNOWN, value_format: Format = Format.UNKNOWN) -> Iterator[Record]:
    magic, _, width, flags, count, table, _ = _HEADER.unpack_from(frame)
    if magic != _MAGIC or flags:
        raise ValueError("the frame is newer than this SDK; copy a newer one into the plugin")
    at = 0
    topics: dict[int, str] = {}

    def take(length: int) -> bytes | None:
        nonlocal at
        if length < 0:
            return None
        at += length
        return frame[at - length : at]

    def topic(position: int) -> str:
        if position not in topics:
            (length,) = struct.unpack_from("<I", frame, position)
            topics[position] = frame[position + 4 : position + 4 + length].decode()
        return topics[position]

    for i in range(count):
        flags, at, key_size, value_size, header_count, partition, offset, time, read_from, bound_for = _REQUEST.unpack_from(
            frame, table + i * width
        )
        if flags:
            raise ValueError("the record is newer than this SDK; copy a newer one into the plugin")
        origin = object.__new__(Origin)
        _set_topic(origin, topic(read_from))
        _set_partition(origin, partition)
        _set_offset(origin, offset)
        _set_timestamp(origin, None if time == -1 else time)
        _set_key_format(origin, key_format)
        _set_value_format(origin, value_format)
        record = Record(take(key_size), take(value_size), topic=topic(bound_for), origin=origin)
        for _ in range(header_count):
            name_size, size = _PAIR.unpack_from(frame, at)
            at += _PAIR.size
            record.headers.append(((take(name_size) or b"").decode(errors="surrogateescape"), take(size)))
        yield record


def _header(text: str, value: bytes | None) -> bytes:
    name = text.encode(errors="surrogateescape")
    return _PAIR.pack(len(name), -1 if value is None else len(value)) + name + (b"" if value is None else value)


class Reply:
    """Collects changes, by rising index."""

    def __init__(self) -> None:
        self._bodies = bytearray(_HEADER.size)
        self._table = bytearray()

    def __len__(self) -> int:
        return len(self._bodies) + len(self._table)

    def _put(self, data: bytes | None) -> int:
        if data is None:
            return -1
        start = len(self._bodies)
        self._bodies += data
        return len(self._bodies) - start

    def _describe(self, start: int, sizes: tuple[int, int, int], index: int, action: int, text: str) -> None:
        self._table += _REPLY.pack(0, start, *sizes, index, action, self._put(text.encode(errors="replace")[:_MAX_TEXT]))

    def add(self, index: int, action: int, text: str = "") -> None:
        """Adds a drop or a failure."""
        self._describe(len(self._bodies), (_SAME, _SAME, _SAME), index, action, text)

    def add_changes(self, index: int, old: Record, new: Record) -> None:
        """Adds whatever differs, if anything does."""
        if new.dropped:
            return self.add(index, DROP)
        if not new.topic:
            return self.add(index, FAIL, "the plugin left the record without a topic")
        if (new.key, new.value, new.headers, new.topic) == (old.key, old.value, old.headers, old.topic):
            return None
        # What can raise comes first, so that a record which then fails leaves nothing in the frame.
        topic = "" if new.topic == old.topic else str.__str__(new.topic)
        headers = None if new.headers == old.headers else b"".join(_header(name, value) for name, value in new.headers)
        start = len(self._bodies)
        key_size = _SAME if new.key == old.key else self._put(new.key)
        value_size = _SAME if new.value == old.value else self._put(new.value)
        header_count = _SAME
        if headers is not None:
            header_count = len(new.headers)
            self._bodies += headers
        return self._describe(start, (key_size, value_size, header_count), index, REPLACE, topic)

    def finish(self) -> bytes:
        count = len(self._table) // _REPLY.size
        _HEADER.pack_into(self._bodies, 0, _MAGIC, _HEADER.size, _REPLY.size, 0, count, len(self._bodies), len(self))
        return bytes(self._bodies + self._table)
