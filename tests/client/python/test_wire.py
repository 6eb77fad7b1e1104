"""The package's own reading of messages, beside protobuf's writing."""

import struct

import pytest
from google.protobuf import wrappers_pb2 as wrappers
from tensord import wire
from tensord.v1 import compute_pb2 as pb


@pytest.mark.parametrize(
    ("message", "field"),
    [
        *((wrappers.UInt64Value(value=n), (1, n)) for n in (1, 127, 128, 2**64 - 1)),
        *((wrappers.BytesValue(value=bytes(n)), (1, bytes(n))) for n in (1, 127, 128, 1 << 14)),
        (wrappers.FloatValue(value=2), (1, struct.pack("<f", 2))),
        (wrappers.DoubleValue(value=2), (1, struct.pack("<d", 2))),
        (pb.Graph(format_version=2), (100, 2)),
        (pb.Command(sync=pb.Command.Sync()), (9, b"")),
    ],
)
def test_fields_of_every_wire_type(message, field):
    assert wire.fields(memoryview(message.SerializeToString() * 2)) == [field, field]
