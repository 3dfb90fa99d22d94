"""A dataset cursor behind the hooks: tensorvet check cursor_adapter.py"""

import json

import numpy as np
import numpy.typing as npt

import tensorvet

Field = npt.NDArray[np.generic]


class Cursor:
    def __init__(self, names: list[str], record: int = 0) -> None:
        self.names, self.record = names, record

    def rows_before(self, name: str, fields: dict[str, Field]) -> int:
        """In a nested field, the sum of the lengths that have been read."""
        owners = [
            other
            for other in self.names
            if other != name and other.endswith(":lengths") and name.startswith(other[:-7])
        ]
        if not owners:
            return self.record
        owner = max(owners, key=len)
        return int(fields[owner][: self.rows_before(owner, fields)].sum())


@tensorvet.step("CreateTreeCursor")
def create(*, fields: list[str]) -> Cursor:
    return Cursor(fields)


@tensorvet.step("ReadNextBatch", dtypes=["float32", "int32"])
def read(cursor: Cursor, *arrays: Field, batch_size: int) -> tuple[Field, ...]:
    fields = dict(zip(cursor.names, arrays, strict=True))
    starts = {name: cursor.rows_before(name, fields) for name in fields}
    cursor.record = min(cursor.record + batch_size, len(arrays[0]))
    return tuple(x[starts[name] : cursor.rows_before(name, fields)] for name, x in fields.items())


@tensorvet.step("SaveCursor")
def save(cursor: Cursor) -> bytes:
    return json.dumps([cursor.names, cursor.record]).encode()


@tensorvet.step("LoadCursor")
def load(blob: bytes) -> Cursor:
    names, record = json.loads(blob)
    return Cursor(names, record)
