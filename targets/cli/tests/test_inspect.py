import json
import math
import os
import struct
from pathlib import Path

import pytest

from conftest import tensorvet


def array_file(shape, data, name=b"w"):
    record = struct.pack(f"<Iii{len(shape)}qiii", 0xF993FACA, 0, len(shape), *shape, 1, 0, 0) + data
    names = struct.pack("<QQ", 1, len(name)) + name
    Path("arrays.params").write_bytes(struct.pack("<QQQ", 0x112, 0, 1) + record + names)
    return Path("arrays.params")


def public_file(name):
    if "TENSORVET_PUBLIC_FILES" not in os.environ:
        pytest.skip("TENSORVET_PUBLIC_FILES is not set")
    return Path(os.environ["TENSORVET_PUBLIC_FILES"]) / "mxnet" / name


def arrays_in(path):
    return json.loads(tensorvet("inspect", path, "--json").out)["arrays"]


def test_json_has_the_documented_form():
    path = array_file([2], struct.pack("<2f", 2**24, 1))
    array = {"name": "w", "dtype": "float32", "shape": [2], "storage": "dense", "sum": 2**24 + 1}
    assert json.loads(tensorvet("inspect", path, "--json").out) == {"format": 1, "arrays": [array]}


def test_any_name_and_any_sum_stay_text():
    path = array_file([], struct.pack("<f", math.nan), name=b'"\x1b[2J\xff')
    [array] = arrays_in(path)
    assert (array["name"], array["sum"]) == ('"\x1b[2J\ufffd', "nan")
    assert '"\\x1b[2J\\xff' in tensorvet("inspect", path).out


def test_damage_is_refused_with_its_place():
    terabyte = array_file([2**38], b"")
    assert tensorvet("inspect", terabyte).is_refusal("at byte 56 needs 1,099,511,627,776 bytes")
    terabyte.write_bytes(terabyte.read_bytes()[:40])
    assert tensorvet("inspect", terabyte).is_refusal("params: array 0: an extent at byte 36")
    assert tensorvet("inspect", __file__).is_refusal("not the 0x112 of an MXNet array file")
    assert tensorvet("inspect", ".").is_refusal("cannot read .: Is a directory")


@pytest.mark.parametrize(
    ("name", "count", "elements"),
    [
        ("legacy_ndarray.v0", 6, 768),
        ("mtcnn_det1-0001.params", 13, 6632),
        ("mtcnn_det2-0001.params", 16, 100178),
        ("linreg-0000.params", 2, 3),
        ("mnist_gluon.params", 6, 109386),
        ("mnist_module-0000.params", 6, 109386),
        ("lffd_plate_small.params", 62, 486866),
        ("sockeye_2.3.params", 33, 7711),
    ],
)
def test_public_files(name, count, elements):
    arrays = arrays_in(public_file(name))
    assert (len(arrays), sum(math.prod(each["shape"]) for each in arrays)) == (count, elements)


def test_the_oldest_public_file_holds_what_mxnet_says():
    arrays = arrays_in(public_file("legacy_ndarray.v0"))
    assert {(each["name"], each["sum"]) for each in arrays} == {(None, sum(range(128)))}
