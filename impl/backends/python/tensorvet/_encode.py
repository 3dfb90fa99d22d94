"""The parts that messages to the harness are made of. impl/harness/wire.hpp describes them."""

import struct
from collections.abc import Sequence

from tensorvet._dtypes import Array, name_of

number = struct.Struct("<q").pack
real = struct.Struct("<d").pack


def raw(data: bytes) -> bytes:
    return number(len(data)) + data


def text(words: str) -> bytes:
    return raw(words.encode(errors="backslashreplace"))


def items(parts: Sequence[bytes]) -> bytes:
    return number(len(parts)) + b"".join(parts)


def texts(all_words: Sequence[str]) -> bytes:
    return items([*map(text, all_words)])


def numbers(values: Sequence[int]) -> bytes:
    return struct.pack(f"<{1 + len(values)}q", len(values), *values)


def tensor(array: Array) -> bytes:
    return text(name_of(array.dtype)) + numbers(array.shape) + raw(array.tobytes())
