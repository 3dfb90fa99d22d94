"""Reads and writes the harness's records by name, from the schema that it hands over.

impl/ir/binary_codec.hpp describes the encoding. A record is a dict that lacks the fields which have
their defaults, and a variant is written as a pair of one alternative's number and its value.
"""

import io
import json
import struct
from collections.abc import Callable
from typing import Any

Record = dict[str, Any]
Type = list[Any]
Read = Callable[[int], bytes]
Reader = Callable[[Read], Any]
Writer = Callable[[Any], bytes]

SCHEMA_VARIABLE = "TENSORVET_SCHEMA"  # kSchemaVariable in impl/runner/worker/wire.hpp.
_NUMBER, _REAL = struct.Struct("<q"), struct.Struct("<d")
_pack, _unpack = _NUMBER.pack, _NUMBER.unpack


def framed(data: bytes) -> bytes:
    return _pack(len(data)) + data


def _read_numbers(read: Read) -> list[int]:
    count = _unpack(read(8))[0]
    return [*struct.unpack(f"<{count}q", read(8 * count))]


def _write_text(text: str | bytes) -> bytes:
    data = text.encode(errors="backslashreplace") if isinstance(text, str) else text
    return _pack(len(data)) + data


# A case has some 70 of these, so none calls another.
_PLAIN: dict[str, tuple[Reader, Writer]] = {
    "int": (lambda read: _unpack(read(8))[0], _pack),
    "real": (lambda read: _REAL.unpack(read(8))[0], _REAL.pack),
    "bytes": (lambda read: read(_unpack(read(8))[0]), framed),
    "text": (lambda read: read(_unpack(read(8))[0]).decode("utf-8", "replace"), _write_text),
}


class Codec:
    def __init__(self, schema: str) -> None:
        described = json.loads(schema)
        self._fields: list[dict[str, tuple[int, Type]]] = described["records"]
        self._records: dict[int, tuple[Reader, Writer]] = {}
        self._messages = {name: self._of(each) for name, each in described["types"].items()}

    def decode(self, name: str, message: bytes) -> Record:
        record: Record = self._messages[name][0](io.BytesIO(message).read)
        return record

    def encode(self, name: str, record: Record) -> bytes:
        return self._messages[name][1](record)

    def _of(self, described: Type) -> tuple[Reader, Writer]:
        kind, *arguments = described
        if kind in _PLAIN:
            return _PLAIN[kind]
        if kind == "record":
            return self._records.get(arguments[0]) or self._record(arguments[0])
        if described == ["list", ["int"]]:
            return _read_numbers, lambda it: struct.pack(f"<{1 + len(it)}q", len(it), *it)
        readers, writers = zip(*map(self._of, arguments), strict=True)
        return _COMPOUNDS[kind](readers, writers)

    def _record(self, number: int) -> tuple[Reader, Writer]:
        fields: dict[str, tuple[int, Reader, Writer]] = {}  # With each one's bit.
        read_plans: dict[int, list[tuple[str, Reader]]] = {}
        write_plans: dict[tuple[str, ...], tuple[bytes, list[tuple[str, Writer]]]] = {}

        def read_record(read: Read) -> Record:
            mask = _unpack(read(8))[0]
            if mask not in read_plans:
                read_plans[mask] = [(name, it[1]) for name, it in fields.items() if mask & it[0]]
            record = {}
            for name, reader in read_plans[mask]:  # Before Python 3.12, a comprehension is a call.
                record[name] = reader(read)
            return record

        def write_record(record: Record) -> bytes:
            names = tuple(record)
            if names not in write_plans:
                plan = [(name, it[2]) for name, it in fields.items() if name in record]
                write_plans[names] = _pack(sum(fields[name][0] for name in names)), plan
            data, plan = write_plans[names]
            for name, writer in plan:
                data += writer(record[name])
            return data

        # Before its fields, since a graph may hold another.
        self._records[number] = read_record, write_record
        for name, (position, described) in self._fields[number].items():
            fields[name] = (1 << position, *self._of(described))
        return self._records[number]


def _nullable(readers: tuple[Reader], writers: tuple[Writer]) -> tuple[Reader, Writer]:
    (reader,), (writer,) = readers, writers
    return (
        lambda read: reader(read) if _unpack(read(8))[0] else None,
        lambda it: _pack(0) if it is None else _pack(1) + writer(it),
    )


def _list(readers: tuple[Reader], writers: tuple[Writer]) -> tuple[Reader, Writer]:
    (reader,), (writer,) = readers, writers
    return (
        lambda read: [*map(reader, (read,) * _unpack(read(8))[0])],
        lambda it: _pack(len(it)) + b"".join(map(writer, it)),
    )


def _map(readers: tuple[Reader, ...], writers: tuple[Writer, ...]) -> tuple[Reader, Writer]:
    (read_key, read_value), (write_key, write_value) = readers, writers
    return (
        lambda read: {read_key(read): read_value(read) for _ in range(_unpack(read(8))[0])},
        lambda it: _pack(len(it)) + b"".join(write_key(k) + write_value(v) for k, v in it.items()),
    )


def _variant(readers: tuple[Reader, ...], writers: tuple[Writer, ...]) -> tuple[Reader, Writer]:
    return (
        lambda read: readers[_unpack(read(8))[0]](read),
        lambda it: _pack(it[0]) + writers[it[0]](it[1]),
    )


_COMPOUNDS: dict[str, Callable[..., tuple[Reader, Writer]]] = {
    "nullable": _nullable,
    "list": _list,
    "map": _map,
    "variant": _variant,
}
