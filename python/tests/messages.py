"""Small files in other programs' binary formats."""

import struct


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    """A field of a protobuf message, which holds a whole number or bytes."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def snapshot_record(name, values):
    """A tensor in one of SINGA's snapshots."""
    shape = b"".join(field(1, size) for size in values.shape)
    array = shape + field(4, values.astype("<f4").tobytes())
    return b"sg\1\0" + b"".join(struct.pack("<Q", len(part)) + part for part in (name, array))
