"""The .deb, a build from source, and ClusterFuzzLite's build."""

import os
import shutil
import zipfile
from pathlib import Path

from conftest import GIT_URL, ROOT, package, run
from pages import follow, run_in_a_shell

CLANG = {"CC": "clang-19", "CXX": "clang++-19"}
CORES = str(len(os.sched_getaffinity(0)))


def assert_checks(command):
    assert os.fsencode(ROOT / "corpus") not in Path(command).read_bytes()
    run(command, "check", "--cases=2000")
    run(command, "check", shutil.copy(ROOT / "docs/examples/softmax.cu", "."), "--cases=50")
    run(command, "run", shutil.copy(ROOT / "targets/cli/tests/nvcc/program.cu", "."))


def assert_fuzzes(command):
    for engine in "libfuzzer", "afl":
        run(command, "fuzz", "operator_values", "parse_npy", f"--engine={engine}", "--time=2")
        run(command, "fuzz", "softmax.cu", f"--engine={engine}", "--time=2")


def build_outside_project(*flags):
    for name in "outside", "plugins":
        shutil.copytree(ROOT / "targets/cli/tests" / name, name)
    run("cmake", "-S", "outside", "-B", "mine", *flags, **CLANG)
    run("cmake", "--build", "mine", "--parallel", CORES)
    run("mine/in_process")
    assert "never written" in run("mine/in_process", status=1, PLANTED_FAULT="tail")
    found = run("mine/planted_libfuzzer", "-seed=1", "-runs=50000", status=77, PLANTED_FAULT="tail")
    assert "never written" in found


def test_the_deb():
    # Unpacked, so that this machine's packages stay as they are.
    run("dpkg-deb", "--extract", package(".deb"), "root")
    run("apt-get", "install", "--simulate", package(".deb"))
    command = Path("root/usr/bin/tensorvet").absolute()
    assert_checks(command)
    assert_fuzzes(command)
    run(command, "check", "numpy", "--op=Neg", "--dtype=float32", "--python=/usr/bin/python3")
    build_outside_project(f"-DCMAKE_PREFIX_PATH={command.parents[1]}")
    found = run(command, "fuzz", "mine/planted_libfuzzer", status=1, PLANTED_FAULT="tail")
    assert "never written" in found


def test_the_page_on_plugins(monkeypatch):
    run("dpkg-deb", "--extract", package(".deb"), "root")
    prefix = Path("root/usr").absolute()
    monkeypatch.setenv("PATH", f"{prefix}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("CPATH", f"{prefix}/include")
    follow(ROOT / "docs/plugins.md", lambda it: run_in_a_shell(it.replace("--time 60", "--time 2")))


def test_the_page_on_installing(monkeypatch):
    monkeypatch.setenv("URL", GIT_URL)
    monkeypatch.setenv("PREFIX", "prefix")
    simulated = "apt install --simulate"
    follow(
        ROOT / "docs/installing.md", lambda it: run_in_a_shell(it.replace("apt install", simulated))
    )
    shutil.rmtree("tensorvet")
    shutil.rmtree("build")
    assert_checks("prefix/bin/tensorvet")
    assert_fuzzes("prefix/bin/tensorvet")


def test_fetch_content():
    commit = run("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    build_outside_project(f"-DTENSORVET_GIT={GIT_URL}", f"-DTENSORVET_TAG={commit}")


def run_as_clusterfuzzlite(script):
    flags = (
        "-O1 -fno-omit-frame-pointer -gline-tables-only -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION"
    )
    flags += " -fsanitize=address -fsanitize-address-use-after-scope -fsanitize=fuzzer-no-link"
    folders = {name.upper(): str(Path(name).absolute()) for name in ("src", "work", "out")}
    for name in "work", "out":
        Path(name).mkdir()
    run(
        "bash",
        "-eu",
        script,
        CFLAGS=flags,
        CXXFLAGS=f"{flags} -stdlib=libc++",
        LIB_FUZZING_ENGINE="-fsanitize=fuzzer",
        **CLANG,
        **folders,
    )


def test_a_users_clusterfuzzlite_build():
    run("git", "clone", GIT_URL, "third_party/tensorvet")
    shutil.copy(ROOT / "targets/cli/tests/plugins/planted.c", "plugin.c")
    run_as_clusterfuzzlite(ROOT / "docs/examples/clusterfuzzlite/build.sh")
    run("out/mine", "-runs=3000")
    assert "never written" in run("out/mine", "-runs=3000", status=77, PLANTED_FAULT="tail")


def test_clusterfuzzlites_build_contract():
    run("git", "clone", GIT_URL, "src/tensorvet")
    run_as_clusterfuzzlite(shutil.copy("src/tensorvet/.clusterfuzzlite/build.sh", "src"))
    shutil.rmtree("src")
    shutil.rmtree("work")
    moved = Path("out").rename("moved").absolute()
    names = run(ROOT / "build/release/bin/tensorvet", "list", "targets").split()
    for library in "libzip", "libc++":
        assert f"=> {moved}/lib/{library}." in run("ldd", moved / names[0])
    for name in names:
        assert "timeout = 25" in (moved / f"{name}.options").read_text()
        zipfile.ZipFile(moved / f"{name}_seed_corpus.zip").extractall(name)
        limits = "-timeout=25", "-rss_limit_mb=2560", "-runs=300"
        run(moved / name, *limits, name)
