"""Just enough of protobuf's wire format to move a tensor's bytes without its parser's copies."""

from collections.abc import Iterator

# Pieces of a message, which are joined once, when it is sent.
Parts = list[bytes | memoryview]

_DELIMITED = 2


def varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def size(parts: Parts) -> int:
    return sum(map(len, parts))


def nested(number: int, parts: Parts) -> Parts:
    """Field `number`, holding the bytes or the message that `parts` make up."""
    return [varint(number << 3 | _DELIMITED) + varint(size(parts)), *parts]


def _read_varint(view: memoryview, position: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte = view[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, position
        shift += 7


def fields(view: memoryview) -> Iterator[tuple[int, int, memoryview]]:
    """Yields each field's number, its value if that is an integer, and otherwise its bytes."""
    position = 0
    while position < len(view):
        tag, position = _read_varint(view, position)
        value = 0
        if tag & 7 in (0, _DELIMITED):
            value, position = _read_varint(view, position)
        length = (0, 8, value, 0, 0, 4)[tag & 7]
        yield tag >> 3, value, view[position : position + length]
        position += length
