"""Every block of the README and of docs/. targets/package_tests runs those that install."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from conftest import PROGRAM, tensorvet
from pages import GUIDES, ROOT, blocks_of, follow, run_in_a_shell

TORCH = ROOT / "build/venv/torch/bin"
EXAMPLES = ROOT / "docs/examples"
GIVEN = Path(__file__).with_name("given")
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NEED_A_PACKAGE = "installing.md", "plugins.md"
TAKES_HOURS = "benchmarks.md"  # ci/release runs two of its commands.


def with_blocks(language):
    return [it for it in PAGES if any(b.language == language for b in blocks_of(it))]


def blocks_in(language):
    return [b for page in PAGES for b in blocks_of(page) if b.language == language and not b.file]


@pytest.fixture(autouse=True)
def _as_if_installed(monkeypatch):
    monkeypatch.setenv("PATH", f"{PROGRAM.parent}:{TORCH}:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "impl/backends/python"))
    monkeypatch.setenv("TENSORVET_PYTHON", str(TORCH / "python"))


def as_typed(command):
    return (0, "") if command.startswith("pip install ") else run_in_a_shell(command)


def briefly(command):
    if not re.search(r"--(cases|time|graph)|faulty", command):
        command = command.replace("tensorvet check ", "tensorvet check --cases 60 ")
    command = re.sub(r"--time \d+", "--time 2", command)
    return as_typed(re.sub(r"(--cases |max_success=)\d{4,}", r"\g<1>300", command))


@pytest.mark.parametrize("guide", GUIDES, ids=lambda it: it.name)
def test_a_guide_goes_as_it_says(guide):
    follow(guide, as_typed)


def provide_for(page):
    """The files that a page takes its reader to have."""
    shutil.copytree(GIVEN, ".", dirs_exist_ok=True)
    Path("corpus").symlink_to(ROOT / "corpus")
    for name in "kernels.cu", "gemm.cu":
        shutil.copy(EXAMPLES / "softmax.cu", name)
    shutil.copy(EXAMPLES / "softmax_solution.py", "solution.py")
    Path("reference.py").write_text((EXAMPLES / "softmax_task.py").read_text().replace("8192", "8"))
    subprocess.run(["bash", "provide.sh", page.name, ROOT], check=True)


@pytest.mark.parametrize(
    "page",
    [it for it in with_blocks("sh") if it.name not in (*NEED_A_PACKAGE, TAKES_HOURS)],
    ids=lambda it: it.name,
)
def test_the_commands_of_a_page(page):
    provide_for(page)
    follow(page, briefly)


@pytest.mark.parametrize("page", with_blocks("python"), ids=lambda it: it.name)
def test_the_python_of_a_page_is_right(page):
    sources = [it.text for it in blocks_of(page) if it.language == "python"]
    source = "\n".join(["import pickle", *sources]).replace("cases=2000", "cases=50")
    Path("test_page.py").write_text(source)
    result = tensorvet("check", "test_page.py", "--cases", 100 * len(sources))
    assert result.status == 0, result.out + result.err
    assert all(it["passed"] for it in result.report["subjects"].values())
    if "def test_" in source:
        subprocess.run(["pytest", "test_page.py"], check=True)


def test_each_spec_is_drawn_from():
    specs = [it.text for it in blocks_in("spec")]
    bindings = "".join(
        f'tensorvet::bind("k{at}", {{"float32"}}, decline).spec(R"({spec})");'
        for at, spec in enumerate(specs)
    )
    Path("specs.cu").write_text(
        "#include <tensorvet.cuh>\n"
        'void decline(const tensorvet::Call&) { throw tensorvet::Unsupported("it was called"); }\n'
        f"TENSORVET_KERNELS {{ {bindings} }}"
    )
    result = tensorvet("check", "specs.cu", "--cases", 20 * len(specs), "--sizes=small")
    assert [*result.report["unsupported_reasons"]] == ["it was called"], result.out + result.err
    assert result.gaps == [f"k{at}-gap-all" for at in range(len(specs))]


def test_json_parses_and_a_case_replays():
    parsed = [json.loads(it.text) for it in blocks_in("json")]
    [case] = [it for it in parsed if "property" in it]
    Path("case.json").write_text(json.dumps(case))
    assert tensorvet("replay", "case.json").report["cases"]["passed"] == 1


def test_other_code_is_quoted_from_the_tree():
    sources = "".join(it.read_text() for it in ROOT.glob("impl/gpu/arithmetic/*.cpp"))
    tested = "", "sh", "text", "diff", "python", "spec", "json"
    blocks = [b for page in PAGES for b in blocks_of(page) if b.language not in tested]
    assert [b.text for b in blocks if not b.file and b.text not in sources] == []


def test_every_link_has_its_target():
    def anchors_of(page):
        prose = re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
        titles = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
        return {re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in titles}

    broken = []
    for page in [*PAGES, *GUIDES]:
        prose = re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
        for path, anchor in re.findall(r"\]\((?!https:)([\w./-]*)#?([\w-]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append((page.name, path, anchor))
    assert broken == []


def test_the_workflow_for_kernels_marks_a_race_on_its_line(monkeypatch):
    workflow = (EXAMPLES / "check-kernels.yml").read_text()
    _, check, summarise = re.findall(r"- run: (.*)", workflow)
    lines = (EXAMPLES / "softmax.cu").read_text().splitlines()
    name = "my kernels/soft; max.cu"
    Path(name).parent.mkdir()
    Path(name).write_text("\n".join(it for it in lines if it != "  __syncthreads();"))
    Path("known.txt").touch()
    monkeypatch.setenv("FILE", name)
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "page.md")
    status, printed = briefly(check)
    assert status == 1, printed
    assert run_in_a_shell(summarise)[0] == 0
    assert "nothing orders the two" in Path("page.md").read_text()
    [sarif] = re.findall(r"sarif_file: (.*)", workflow)
    race = json.loads(Path(sarif).read_text())["runs"][0]["results"][0]
    place = race["locations"][0]["physicalLocation"]
    assert race["ruleId"] == "race"
    assert place["artifactLocation"]["uri"] == "my%20kernels/soft%3B%20max.cu"
    assert "of_warps[" in Path(name).read_text().splitlines()[place["region"]["startLine"] - 1]
