"""The Python package beyond single operators: domains, graphs, hooks, reproducers and check."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from conftest import PROGRAM, ROOT, check_adapter, reproduce


def test_cases_are_drawn_inside_the_domain():
    source = """
        domain = tensorvet.Domain(
            ranks=range(2, 4), multiple_of={-1: 16}, contiguous=True, empty=False,
            attributes={"axis": [-1]},
        )

        @tensorvet.op("Softmax", dtypes=["float32"], domain=domain)
        def softmax(x, *, axis):
            assert x.ndim in (2, 3) and x.shape[-1] % 16 == 0 and x.size and axis == -1
            assert x.flags.c_contiguous
            e = np.exp(x - x.max(axis, keepdims=True))
            return e / e.sum(axis, keepdims=True)
    """
    result = check_adapter(source, "--cases", 600)
    assert result.status == 0, result.out
    assert result.report["cases"]["unsupported"] < 6


def test_a_limit_on_an_unknown_attribute_is_refused():
    source = 'tensorvet.op("Neg", domain=tensorvet.Domain(attributes={"axis": [0]}))(np.negative)'
    assert check_adapter(source).is_refusal("the attribute 'axis', which Neg does not have")


GRAPH = """
    @tensorvet.graph(ops=["Neg", "Abs"], dtypes=["float32"])
    def run(graph):
        values = {name: each.array for name, each in graph.inputs.items()}
        for node in graph.nodes:
            x, name = values[node.inputs[0]], node.outputs[0]
            values[name] = x if %s else -x if node.op == "Neg" else abs(x)
        return [values[name] for name in graph.observe]
"""


def test_a_function_may_take_whole_graphs():
    assert check_adapter(GRAPH % "False", "--strict").status == 0
    result = check_adapter(GRAPH % "name not in graph.observe")
    assert {each["property"] for each in result.findings} == {"graph_modes"}


def test_a_graph_function_gets_only_its_own_operators():
    other = """
    @tensorvet.op("Floor", dtypes=["float32"])
    def floor(x):
        return np.floor(x)
    """
    result = check_adapter(GRAPH % "False" + other, "--property=graph_modes", "--cases=200")
    assert (result.status, result.report["wrong_alone"]) == (0, {}), result.out


FILES = """
    import pickle, tensorvet

    @tensorvet.step("Save", dtypes=["float32"])
    def save(*arrays):
        return pickle.dumps([(x.shape, x.tobytes(%r)) for x in arrays])

    @tensorvet.step("Load", dtypes=["float32"])
    def load(file):
        return tuple(np.frombuffer(data, "f4").reshape(shape) for shape, data in pickle.loads(file))
"""


def test_hooks_hold_a_users_files_to_the_round_trip():
    sound = check_adapter(FILES % "C", "--strict")
    assert (sound.status, sound.report["cases"]["passed"]) == (0, 500)
    result = check_adapter(FILES % "A")
    assert (result.finding["kind"], result.finding["needs"][0]) == ("state", "a strided input")
    assert "AssertionError" in reproduce(result, result.finding)


def test_a_hook_without_its_partner_is_told_what_it_lacks():
    source = 'tensorvet.step("Save")(lambda *arrays: b"")'
    assert check_adapter(source).is_refusal("tensor_round_trip needs Save Load")


def test_a_keyword_that_is_no_attribute_is_named():
    result = check_adapter('tensorvet.op("Softmax")(lambda x, *, axis, dim: x)', "--cases", 9)
    assert result.is_refusal("no evidence for Softmax")
    assert "needs dim, and the attributes are: axis" in result.out


CURSOR = (ROOT / "docs/examples/cursor_adapter.py").read_text()


def test_hooks_hold_a_users_cursor_to_its_place():
    sound = check_adapter(CURSOR, "--strict")
    assert sound.status == 0, sound.out
    assert sound.report["cases"]["passed"] > 300
    forgetful = CURSOR.replace("Cursor(names, record)", "Cursor(names)")
    assert forgetful != CURSOR
    finding = check_adapter(forgetful).finding
    assert (finding["property"], "LoadCursor" in finding["ops"]) == ("cursor_resume", True)


def test_a_reproducer_has_the_functions_own_source_and_needs_no_tensorvet():
    source = """
        SHIFT = 0

        def unrelated():
            pass

        @tensorvet.op("Softmax", dtypes=["float32"])
        def softmax(x, *, axis):
            e = np.exp(x - x.max(axis, keepdims=True, initial=-np.inf) if SHIFT else x)
            return e / e.sum(axis, keepdims=True)
    """
    result = check_adapter(source)
    folder = (result.folder / result.finding["case"]).parent
    script = (folder / "reproduce.py").read_text()
    assert len(script.splitlines()) < 25
    assert "unrelated" not in script
    assert "AssertionError" in reproduce(result, result.finding)
    (folder / "reproduce.py").write_text(script.replace("SHIFT = 0", "SHIFT = 1"))
    assert reproduce(result, result.finding) == ""
    assert "NumPy 2" in (folder / "finding.txt").read_text()


def test_a_reproducer_allows_only_the_rounding_that_is_open():
    source = """
        OFF = 2

        @tensorvet.op("ReduceMean", dtypes=["int32"])
        def mean(x, axes=None):
            is_small = x.size > 1 and abs(x.astype(float)).max() < 99
            if axes is not None or not is_small or x.sum() % x.size == 0:
                raise tensorvet.Unsupported("only means that are not whole")
            return np.full((1,) * x.ndim, int(x.mean()) + OFF, "int32")
    """
    result = check_adapter(source, "--property", "operator_values", "--cases", 3000)
    finding = result.findings[0]
    script = (result.folder / finding["case"]).with_name("reproduce.py")
    assert "AssertionError" in reproduce(result, finding)
    script.write_text(script.read_text().replace("OFF = 2", "OFF = 1"))
    assert reproduce(result, finding) == ""


@pytest.fixture
def run_pytest():
    def run(source):
        Path("test_mine.py").write_text(textwrap.dedent(source))
        environment = {"PYTHONPATH": str(ROOT / "impl/backends/python"), "TMPDIR": str(Path.cwd())}
        environment |= {"TENSORVET_PROGRAM": str(PROGRAM)}
        command = [sys.executable, "-B", "-m", "pytest", "-q", "test_mine.py"]
        done = subprocess.run(
            command, env=os.environ | environment, capture_output=True, text=True, check=False
        )
        return done.stdout

    return run


def test_check_raises_in_pytest_with_the_shrunk_case(run_pytest):
    printed = run_pytest("""
        import pytest
        import tensorvet

        @tensorvet.op("Abs", dtypes=["float32"])
        def sound(x):
            return abs(x)

        @tensorvet.op("Abs", dtypes=["float32"])
        def wrong(x):
            return x

        def test_sound():
            assert tensorvet.check(sound, cases=100)["cases"]["passed"] == 100

        def test_wrong():
            tensorvet.check(wrong, cases=100)

        def test_nothing_judged():
            with pytest.raises(tensorvet.CouldNotRunError, match="has no Neg"):
                tensorvet.check(sound, ops="Neg")
    """)
    assert "1 failed, 2 passed" in printed
    assert "FindingsError" in printed
    assert "x: float32[1] = -1" in printed
