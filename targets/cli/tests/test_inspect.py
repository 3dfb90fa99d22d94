import json
import math
import struct
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from conftest import ROOT, public_file, tensorvet


def array_file(shape, data, name=b"w"):
    record = struct.pack(f"<Iii{len(shape)}qiii", 0xF993FACA, 0, len(shape), *shape, 1, 0, 0) + data
    names = struct.pack("<QQ", 1, len(name)) + name
    Path("arrays.params").write_bytes(struct.pack("<QQQ", 0x112, 0, 1) + record + names)
    return Path("arrays.params")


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
    assert tensorvet("inspect", ".").is_refusal(". is a folder with no .safetensors file")


def test_each_format_is_recognised_whatever_the_file_is_called():
    x = np.arange(200_000, dtype=np.int32).reshape(2, -1)
    path = Path("model.params")
    writers = {
        ".npy": [lambda file: np.save(file, np.asfortranarray(x).astype(">i4"))],
        ".npz": [lambda file: np.savez(file, w=x), lambda file: np.savez_compressed(file, w=x)],
        "safetensors": [lambda file: file.write(safetensors.numpy.save({"w": x}))],
    }
    for form, writes in writers.items():
        for write in writes:
            with path.open("wb") as file:
                write(file)
            array = {"dtype": "int32", "shape": [2, 100_000], "storage": "dense", "sum": x.sum()}
            assert arrays_in(path) == [array | {"name": None if form == ".npy" else "w"}]
            assert f"1 array, 200,000 elements ({form})" in tensorvet("inspect", path).out


def test_metadata_is_shown_and_stays_text():
    safetensors.numpy.save_file({}, "file", {"note": '"\x1b[2J'})
    assert json.loads(tensorvet("inspect", "file", "--json").out)["metadata"] == {
        "note": '"\x1b[2J'
    }
    assert 'note = "\\x1b[2J' in tensorvet("inspect", "file").out


def test_a_sparse_array_has_its_shape_and_its_stored_count():
    path = ROOT / "corpus/parse_mxnet_arrays/seeds/csr"
    array = {"name": "a", "dtype": "float32", "shape": [3, 2], "storage": "csr", "sum": 5}
    assert arrays_in(path)[0] == array | {"stored": 2}
    # The last column index, 0, becomes 2.
    data = path.read_bytes()
    Path("bad").write_bytes(data.replace(struct.pack("<3q", 2, 1, 0), struct.pack("<3q", 2, 1, 2)))
    assert tensorvet("inspect", "bad").is_refusal("indices[1] is 2, but the shape has 2 columns")


@pytest.mark.parametrize("storage", ["csr", "row_sparse"])
def test_a_sparse_array_that_mxnet_saved_before_it_was_computed(storage):
    seeds = ROOT / "corpus/parse_mxnet_arrays/seeds"
    assert (seeds / f"{storage}_pending").read_bytes() != (seeds / storage).read_bytes()
    assert arrays_in(seeds / f"{storage}_pending") == arrays_in(seeds / storage)


def test_a_scala_stream_is_listed_or_its_fault_named():
    streams = ROOT / "properties/tests/fixtures/jvm"
    names = {each["name"] for each in arrays_in(streams / "adam.states")}
    assert names == {f"{key}.{i}" for key in range(3) for i in range(2)}
    assert {each["storage"] for each in arrays_in(streams / "sgd.states")} == {"none"}
    assert tensorvet("inspect", streams / "sgd_faulty.states").is_refusal("it counted null states")


def test_a_git_lfs_pointer_is_named():
    Path("model.safetensors").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert tensorvet("inspect", "model.safetensors").is_refusal("a Git LFS pointer")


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


# Those of safetensors 0.8.0 that NumPy lacks, with their bits.
RARE_DTYPES = {"F4": 4, "F6_E2M3": 6, "F6_E3M2": 6, "F8_E8M0": 8, "C64": 64}
RARE_DTYPES |= {"F8_E4M3FNUZ": 8, "F8_E5M2FNUZ": 8, "F8_E4M3": 8, "F8_E5M2": 8}


def write_shard(path, name, dtype="U8", shape=(1,), size=1):
    header = json.dumps({name: {"dtype": dtype, "shape": shape, "data_offsets": [0, size]}})
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(struct.pack("<Q", len(header)) + header.encode() + b"8" * size)


@pytest.mark.parametrize("dtype", RARE_DTYPES)
def test_every_dtype_of_safetensors_is_listed(dtype):
    write_shard("a", "w", dtype, [2, 4], RARE_DTYPES[dtype])
    assert safetensors.deserialize(Path("a").read_bytes())
    known = {"F8_E4M3": ("float8_e4m3fn", 8), "F8_E5M2": ("float8_e5m2", 4)}
    [array] = arrays_in("a")
    assert (array["dtype"], array["sum"]) == known.get(dtype, (dtype, None))
    assert array["shape"] == [2, 4]


def test_a_sharded_checkpoint_is_listed_from_its_index_or_folder():
    shards = {"w": "model-00001-of-00002.safetensors", "v": "model-00002-of-00002.safetensors"}
    for name, file in shards.items():
        write_shard(f"model/{file}", name)
    without_index = arrays_in("model")
    index = Path("model/model.safetensors.index.json")
    index.write_text(json.dumps({"metadata": {}, "weight_map": shards}), encoding="utf-8-sig")
    assert arrays_in(index) == arrays_in("model") == without_index
    assert [each["name"] for each in without_index] == ["w", "v"]

    write_shard(f"model/{shards['v']}", "other")
    assert tensorvet("inspect", "model").is_refusal("the index has 'v' in")
    Path("model", shards["v"]).unlink()
    assert tensorvet("inspect", index).is_refusal(f"are missing: model/{shards['v']}")
    index.write_text(json.dumps({"weight_map": {"w": "../elsewhere"}}))
    assert tensorvet("inspect", index).is_refusal("is not within its folder")
    index.unlink()
    assert tensorvet("inspect", "model").is_refusal(f"model/{shards['v']} is missing")
