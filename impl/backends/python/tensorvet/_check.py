"""`tensorvet check`, from a test."""

import inspect
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from tensorvet._functions import IN_WORKER

_PACKAGE = Path(__file__).resolve().parent

# Only a wheel has this.
PACKAGED = _PACKAGE / "_native/bin/tensorvet"

# The setting that tells a worker which of a file's functions to bind.
ONLY = "tensorvet.only"


class FindingsError(AssertionError):
    """Its message has each shrunk case, and `findings` has the report's entries."""

    def __init__(self, message: str, findings: list[dict[str, Any]], folder: Path) -> None:
        super().__init__(message)
        self.findings = findings
        self.folder = folder


class CouldNotRunError(RuntimeError):
    """The backend did not start, or the run has gaps."""


def _program() -> str:
    launcher = _PACKAGE.joinpath("../../../../ci/tensorvet").resolve()
    programs = (shutil.which(str(each)) for each in (PACKAGED, "tensorvet", launcher))
    found = os.environ.get("TENSORVET_PROGRAM") or next(filter(None, programs), None)
    if not found:
        raise CouldNotRunError("put tensorvet on PATH, or name it in TENSORVET_PROGRAM")
    return found


def _backend_of(function: Callable[..., Any]) -> list[str]:
    name = getattr(function, "__qualname__", "<none>")
    file = inspect.getsourcefile(inspect.unwrap(function)) if "<" not in name else None
    if not file or not Path(file).is_file():
        raise CouldNotRunError(
            f"a worker process must load {name} again, so define it with def at the top of a file"
        )
    # A finding records the path, and should replay in another checkout too.
    if Path(file).is_relative_to(Path.cwd()):
        file = os.path.relpath(file)
    return [file, f"--set={ONLY}={function.__module__}:{name}"]


def check(
    backend: Callable[..., Any] | str | os.PathLike[str],
    *,
    ops: Iterable[str] | str = (),
    properties: Iterable[str] | str = (),
    dtypes: Iterable[str] | str = (),
    graph: str | os.PathLike[str] | None = None,
    inputs: str | os.PathLike[str] | None = None,
    cases: int | None = None,
    time: float | None = None,
    seed: int | str = 0,
    jobs: int = 1,
    known: str | os.PathLike[str] | None = None,
    strict: bool = False,
    settings: Mapping[str, object] | None = None,
    case_timeout: float | None = None,
    out: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    """Runs `tensorvet check` with this interpreter, and returns the report.

    `backend` is a decorated function, or what the command takes. The keywords are its flags.
    Without `out`, the findings go to a new temporary folder, which stays only if there are any.

    Raises:
        FindingsError: There are new findings.
        CouldNotRunError: It did not run, or has no evidence for something that it tried.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line.
    if os.environ.get(IN_WORKER):
        raise CouldNotRunError("a worker loads this file again; call check only inside a test")
    if not callable(backend) and not isinstance(backend, str | os.PathLike):
        raise TypeError("check takes one function, or the path of a file for all that it binds")
    named = _backend_of(backend) if callable(backend) else [os.fspath(backend)]
    command = [_program(), "check", *named, f"--python={sys.executable}"]
    folder = Path(out or tempfile.mkdtemp(prefix="tensorvet-"))
    for flag, names in {"op": ops, "property": properties, "dtype": dtypes}.items():
        command += [f"--{flag}={name}" for name in ([names] if isinstance(names, str) else names)]
    values = {"cases": cases, "time": time, "seed": seed, "jobs": jobs, "known": known}
    values |= {"case-timeout": case_timeout, "out": folder, "graph": graph, "inputs": inputs}
    command += [f"--{flag}={value}" for flag, value in values.items() if value is not None]
    command += [f"--set={key}={value}" for key, value in (settings or {}).items()]
    command += ["--strict"] * strict
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    done = subprocess.run(
        command, capture_output=True, encoding="utf-8", env=environment, check=False
    )
    try:
        if done.returncode not in (0, 1):
            raise CouldNotRunError((done.stdout + done.stderr).strip())
        report: dict[str, Any] = json.loads((folder / "report.json").read_bytes())
    finally:
        if out is None and done.returncode != 1:
            shutil.rmtree(folder)
    if done.returncode == 1:
        raise FindingsError(done.stdout.rstrip(), report["findings"], folder)
    return report
