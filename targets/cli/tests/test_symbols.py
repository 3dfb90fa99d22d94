import json
import re
import subprocess
from pathlib import Path

import pytest

from conftest import PROGRAM, ROOT, public_file, python_with, tensorvet

MODEL_BENCH = PROGRAM.with_name("tensorvet_model_bench")

# Arguments, auxiliary states and outputs, as MXNet 1.9.1 counts them.
PUBLIC_SYMBOLS = {
    "lffd_plate_small-symbol": (63, 0, 6),
    "linreg-symbol": (4, 0, 1),
    "lstm_ptb-symbol": (6, 0, 1),
    "mkldnn_model1-symbol": (34, 0, 1),
    "mnist_2020-symbol": (7, 0, 1),
    "mnist_gluon-symbol": (7, 0, 1),
    "mnist_module-symbol": (8, 0, 1),
    "mobileface_id_v1-symbol": (114, 74, 1),
    "mobileface_id_v3-symbol": (34, 2, 1),
    "mobilefacedet_v1-symbol": (147, 88, 3),
    "mtcnn_det1-symbol": (14, 0, 2),
    "mtcnn_det2-symbol": (18, 0, 2),
    "mtcnn_det4-symbol": (74, 0, 5),
    "save_000800": (10, 2, 1),
    "squeezenet_v1.1-symbol": (54, 0, 1),
}


def symbol_file(*nodes):
    records = [
        {"op": op, "name": name, "inputs": inputs, "attrs": attrs}
        for op, name, inputs, attrs in nodes
    ]
    graph = {"nodes": records, "arg_nodes": [], "heads": [[len(nodes) - 1, 0]]}
    Path("symbol.json").write_text(json.dumps(graph))
    return "symbol.json"


def variable(name, **attributes):
    return ("null", name, [], attributes)


def with_mxnet(*arguments):
    command = [python_with("mxnet"), "-B", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr[-2000:]
    return done.stdout


@pytest.mark.parametrize("name", PUBLIC_SYMBOLS)
def test_inspect_lists_a_public_symbol(name):
    listing = json.loads(tensorvet("inspect", public_file(f"{name}.json"), "--json").out)
    counts = tuple(len(listing[key]) for key in ("arguments", "auxiliary_states", "outputs"))
    assert counts == PUBLIC_SYMBOLS[name]


def test_inspect_shows_what_the_file_alone_says():
    path = symbol_file(
        variable("x\n", __shape__="(0, 3)", __dtype__="1"),
        variable("w"),
        ("FullyConnected", "fc", [[0, 0], [1, 0]], {"num_hidden": "2", "no_bias": "True"}),
    )
    assert json.loads(tensorvet("inspect", path, "--json").out) == {
        "format": 1,
        "mxnet_version": 800,
        "shape_mode": "legacy",
        "arguments": [
            {"name": "x\n", "dtype": "float64", "shape": [None, 3]},
            {"name": "w", "dtype": "float64", "shape": [2, 3]},
        ],
        "auxiliary_states": [],
        "outputs": [{"name": "fc_output", "dtype": "float64", "shape": [None, 2]}],
        "operators": {"FullyConnected": 1},
    }
    table = tensorvet("inspect", path).out
    assert re.search(r"fc_output +output +float64 +\[\?, 2\]", table)
    assert "x\n" not in table
    Path(path).write_bytes(b"\xef\xbb\xbf\r\n" + Path(path).read_bytes() + b"\r\n")
    assert tensorvet("inspect", path).out == table


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        (
            [("relu", "a", [[1, 0]], {}), ("relu", "b", [[0, 0]], {})],
            "node 'a' (relu) is part of a cycle",
        ),
        (
            [("relu", "a", [[7, 0]], {})],
            "node 'a' (relu): nodes[0].inputs[0][0]: there is no node 7",
        ),
        (
            [variable("x"), ("relu", "a", [[0, 1]], {})],
            "node 'a' (relu): data is output 1 of variable 'x'",
        ),
        ([variable("x"), ("Rellu", "a", [[0, 0]], {})], "node 'a' (Rellu): unknown operator"),
        (
            [variable("x"), ("relu", "a", [[0, 0]], {"axis": "1"})],
            "node 'a' (relu): there is no attribute 'axis'",
        ),
        (
            [
                variable("x", __shape__="(2,)"),
                variable("y", __shape__="(3,)"),
                ("_Plus", "a", [[0, 0], [1, 0]], {}),
            ],
            "node 'a' (elemwise_add): rhs must have shape [2], not [3]",
        ),
    ],
)
def test_a_broken_graph_is_refused_by_node(nodes, words):
    assert tensorvet("inspect", symbol_file(*nodes)).is_refusal(words)


def test_a_long_chain_needs_no_deep_stack():
    command = ["bash", "-c", 'ulimit -s 256 && exec "$0" chain 30000', MODEL_BENCH]
    assert subprocess.run(command, capture_output=True, check=False).returncode == 0


@pytest.mark.parametrize("device", ["reference", "cuda-host"])
def test_every_layer_agrees_with_mxnet(device):
    printed = with_mxnet(Path(__file__).with_name("mxnet_layers.py"), MODEL_BENCH, device)
    *disagreements, compared = printed.splitlines()
    assert disagreements == []
    documented = (ROOT / "docs/symbols.md").read_text().split("\n## Layers\n")[1].split("\n\n")[0]
    names = set(re.findall(r"`(\w+)`", documented))
    assert set(compared.split()) == names - {"Custom", "RNN", "_contrib_box_nms"}


def test_the_small_public_models_agree_with_mxnet():
    table = with_mxnet(ROOT / "targets/bench/models.py", MODEL_BENCH, public_file(""), "--small")
    assert table.count("| yes |") == 10
