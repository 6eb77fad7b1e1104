"""Just enough of protobuf's wire format to avoid its library's copies, and its cost per object."""

import functools
from typing import Any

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


def integer(number: int, value: int) -> bytes:
    """Field `number`, holding a value that is not negative."""
    return varint(number << 3) + varint(value)


@functools.lru_cache(maxsize=1024)
def prefix(number: int, length: int) -> bytes:
    """What stands before `length` bytes of field `number`."""
    return varint(number << 3 | _DELIMITED) + varint(length)


def field(number: int, content: bytes) -> bytes:
    return prefix(number, len(content)) + content


def nested(number: int, parts: Parts) -> Parts:
    """As `field`, without a copy."""
    return [prefix(number, size(parts)), *parts]


def _read_varint(view: memoryview, position: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte = view[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, position
        shift += 7


def fields(view: memoryview) -> list[tuple[int, Any]]:
    """Each field's number, with its value if that is a varint, and otherwise with its bytes."""
    found: list[tuple[int, Any]] = []
    position, end = 0, len(view)
    while position < end:
        tag, value = view[position], view[position + 1]
        if tag & 5 == 0 and tag | value < 0x80:  # Two varints of one byte, as most are.
            position += 2
        else:
            tag, position = _read_varint(view, position)
            if tag & 7 in (0, _DELIMITED):
                value, position = _read_varint(view, position)
            else:
                value = 8 if tag & 7 == 1 else 4
        if tag & 7:
            found.append((tag >> 3, view[position : position + value]))
            position += value
        else:
            found.append((tag >> 3, value))
    return found
