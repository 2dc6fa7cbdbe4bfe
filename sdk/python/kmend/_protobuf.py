"""The little of Protobuf that kmend's messages need.

Generated code would tie each plugin to one release of the protobuf package.
"""

from collections import defaultdict


def _varint(n: int) -> bytes:
    out = bytearray()
    while n > 0x7F:
        out.append(n & 0x7F | 0x80)
        n >>= 7
    return bytes([*out, n])


def encode(*fields: tuple[int, int | str | bytes]) -> bytes:
    """Encodes pairs of a field's number and its value; a message is given as its bytes."""
    parts = []
    for number, value in fields:
        if isinstance(value, int):
            parts += [_varint(number << 3), _varint(value)]
        else:
            data = value.encode(errors="replace") if isinstance(value, str) else value
            parts += [_varint(number << 3 | 2), _varint(len(data)), data]
    return b"".join(parts)


class Message:
    """A decoded message. An absent field is 0 or empty."""

    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0
        self.numbers: defaultdict[int, int] = defaultdict(int)
        self.repeated: defaultdict[int, list[bytes]] = defaultdict(list)
        while self._at < len(data):
            number, form = divmod(self._varint(), 8)
            if form == 0:
                self.numbers[number] = self._varint()
            else:
                size = self._varint() if form == 2 else {1: 8, 5: 4}[form]
                self.repeated[number].append(data[self._at : self._at + size])
                self._at += size

    def _varint(self) -> int:
        n = shift = 0
        while True:
            byte = self._data[self._at]
            self._at += 1
            n |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return n

    def data(self, number: int) -> bytes:
        return self.repeated[number][-1] if self.repeated[number] else b""

    def signed(self, number: int) -> int:
        n = self.numbers[number]
        return n >> 1 ^ -(n & 1)
