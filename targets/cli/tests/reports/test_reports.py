"""junit.xml, report.sarif, summary.md and report.html."""

import json
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest

from conftest import ROOT, reproduce, tensorvet, write_adapter

MARKUP = "<img src=x onerror=\"document.title='run'\"></pre>]]>&amp; ```` [a](b) {0} ''' \"\"\" \\"

ADAPTER = f"""
    @tensorvet.op("Neg", dtypes=["float32", "float64"])
    def neg(x):
        y = np.array(-x, order="C")
        if x.dtype == np.float32 and x.size > 4:
            y.ravel()[4:] = 7
        return y

    @tensorvet.op("Abs", dtypes=["float32"])
    def absolute(x):
        raise ValueError({MARKUP + chr(27) + chr(0) + chr(10) + "# Heading"!r})

    @tensorvet.op("Relu", dtypes=["float32"])
    def relu(x):
        raise tensorvet.Unsupported({MARKUP!r})

    tensorvet.settings["note"]
    tensorvet.op("Sign", dtypes=["int32"])(lambda x: np.sign(x))
    tensorvet.op("Floor", dtypes=["float32"])(lambda x: np.floor(x))
"""


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def cell(self, place):
        [style] = [
            it["class"] for _, it in self.tags if it.get("title", "").startswith(f"{place}:")
        ]
        return style


@pytest.fixture
def result():
    write_adapter(ADAPTER)
    name = Path("adapter.py").rename("<b>`my`&.py")
    ops = [f"--op={op}" for op in ("Neg", "Abs", "Relu", "Sign")]
    return tensorvet(
        "check", name, "--python", sys.executable, *ops, "--cases=1200", "--set", f"note={MARKUP}"
    )


def test_junit_has_a_test_for_each_finding_and_each_other_subject(result):
    suite = ElementTree.parse(result.folder / "junit.xml").find("testsuite")
    outcomes = {test.get("name"): [each.tag for each in test] for test in suite.iter("testcase")}
    failures = {finding["id"]: ["failure"] for finding in result.findings}
    assert outcomes == failures | {
        "call_sequences": [],
        "Sign": [],
        "Relu": ["skipped"],
        "relu-gap-all": ["error"],
    }
    counts = [suite.get(key) for key in ("tests", "failures", "errors", "skipped")]
    assert counts == ["6", "2", "1", "1"]
    assert MARKUP in suite.findall("testcase/failure")[1].get("message")


def test_junit_names_are_unique_and_jenkins_knows_each_attribute():
    for folder in "a", "b":
        Path(folder).mkdir()
        shutil.copy(ROOT / "corpus/regressions/where_negative_zero.json", folder)
    root = ElementTree.parse(tensorvet("replay", "a", "b").folder / "junit.xml").getroot()
    assert len({test.get("name") for test in root.iter("testcase")}) == 2
    # Those of junit-10.xsd, in its xUnit plugin.
    assert set(root.attrib) <= {"name", "time", "tests", "failures", "errors"}
    assert {"name", "tests", "failures", "errors"} <= set(root.find("testsuite").attrib)


def test_sarif_has_each_finding_at_its_function_and_outside_text_only_as_text(result):
    [run] = json.loads((result.folder / "report.sarif").read_text())["runs"]
    results = {it["ruleId"]: it for it in run["results"]}
    levels = {rule: it["level"] for rule, it in results.items()}
    assert levels == {"value": "error", "error": "error", "gap": "warning"}
    assert results.keys() <= {it["id"] for it in run["tool"]["driver"]["rules"]}
    lines = Path(result.report["backend"]).read_text().splitlines()
    for rule, start in ("value", '@tensorvet.op("Neg"'), ("error", "raise ValueError("):
        place = results[rule]["locations"][0]["physicalLocation"]
        assert place["artifactLocation"]["uri"] == "%3Cb%3E%60my%60%26.py"
        assert lines[place["region"]["startLine"] - 1].strip().startswith(start)
    text = results["error"]["message"]["text"]
    assert not re.search(r"[][{}]", re.sub(r"\\.|\{\{|\}\}", "", text))
    assert MARKUP in re.sub(r"\\(.)|([{}])\2", r"\1\2", text)


def test_a_kernels_page_shows_its_lines_and_those_that_never_ran():
    Path("main.cu").write_text("""
        __global__ void k(int* x, int n) {
          x[threadIdx.x] = 1; // <b>
          if (n > 9)
            x[1] = clock();
        }
        int main() { int* x; cudaMalloc(&x, 8); k<<<1, 3>>>(x, 1); cudaDeviceSynchronize(); }
    """)
    html = (tensorvet("run", "main.cu").folder / "report.html").read_text()
    marked = re.findall(r'<tr class="(\w+)"><th>(\d+)', html)
    assert marked == [("cited", "3"), ("cited", "7"), ("never", "5")]
    assert "x[threadIdx.x] = 1; // <b>" in Page(html).text
    assert re.search(r"nvcc \d+\.\d+\.\d+", html)


def test_markdown_has_outside_text_only_as_code(result):
    text = (result.folder / "summary.md").read_text()
    assert MARKUP in text
    prose = re.sub(r"^(`{3,})text\n.*?^\1$", "", text, flags=re.MULTILINE | re.DOTALL)
    prose = re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", prose)
    assert "2 findings" in prose
    assert not re.search(r"[<`\[]|Heading", prose)


def assert_is_the_report(page):
    assert MARKUP in page.text
    assert not {"img", "script", "link", "iframe"} & {tag for tag, _ in page.tags}
    ids = {"#" + it["id"] for _, it in page.tags if "id" in it}
    assert {it["href"] for _, it in page.tags if "href" in it} <= ids
    assert page.cell("Neg in float32") == "failed"
    assert page.cell("Neg in float64") == "passed"
    assert page.cell("Neg in int32") == page.cell("Relu in float32") == "unsupported"
    titles = [it["title"] for _, it in page.tags if "title" in it]
    assert not [it for it in titles if it.startswith("Floor") or " in int8" in it]
    order = "Wrong", "relu-gap-all", "neg-value-", "abs-error-", "x: float32[", "Operators and"
    assert sorted(order, key=page.text.index) == [*order]
    assert "def neg(x):" in page.text
    picture = [it["class"] for tag, it in page.tags if tag == "td" and set(it) == {"class"}]
    assert picture == ["rest"] * 2 + ["passed"] * 4 + ["failed"]  # The index has two rows.


def test_the_page_has_the_matrix_the_picture_and_the_reproducer(result):
    assert_is_the_report(Page((result.folder / "report.html").read_text()))


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_a_browser_reads_the_page_alike(result):
    url = (result.folder / "report.html").absolute().as_uri()
    offline = "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"
    command = [
        "chromium",
        "--headless",
        "--no-sandbox",
        *offline,
        "--user-data-dir=profile",
        "--dump-dom",
        url,
    ]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert "<title>tensorvet on " in dom
    assert_is_the_report(Page(dom))


def test_a_reproducer_has_outside_text_only_as_text(result):
    complaints = [reproduce(result, finding) for finding in result.findings]
    assert "AssertionError" in complaints[0]
    assert MARKUP in complaints[1]


def test_a_lambda_has_a_reproducer_though_another_shares_its_line():
    source = 'tensorvet.fused(lambda g, x: g.Neg(x), name="neg")(lambda x: np.abs(x))'
    result = tensorvet("check", *write_adapter(source), "--cases=100", "--sizes=small")
    assert "AssertionError" in reproduce(result, result.findings[0])


def test_a_large_tensor_is_drawn_in_blocks():
    source = """
        @tensorvet.op("Neg", dtypes=["float32"])
        def neg(x):
            return np.where(np.arange(x.size).reshape(x.shape) < 1024, -x, x.dtype.type(7))
    """
    result = tensorvet("check", *write_adapter(source), "--property=operator_values")
    page = Page((result.folder / "report.html").read_text())
    cells = [it["class"] for tag, it in page.tags if tag == "rect"]
    assert (cells[0], cells[-1]) == ("passed", "failed")
    assert "a cell is the worst of" in page.text
