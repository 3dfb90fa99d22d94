"""ci/setup.sh, with stand-ins for the package tools."""

import shutil
import subprocess
from pathlib import Path

from conftest import ROOT


def need_packages(tools):
    folder = Path("bin").absolute()
    folder.mkdir()
    for name in ("dirname", "env"):
        (folder / name).symlink_to(shutil.which(name))
    for name, body in {"dpkg-query": "echo 'installed have'", **tools}.items():
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    script = 'set -eu; source "$0"; need_packages have lack'
    command = [shutil.which("bash"), "-c", script, ROOT / "ci/setup.sh"]
    return subprocess.run(
        command, env={"PATH": folder}, capture_output=True, text=True, check=False
    )


def test_it_says_what_it_will_install_and_installs_only_that():
    done = need_packages({"apt-get": 'echo "apt-get $*"', "sudo": '"$@"'})
    first, *_, last = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (0, "")
    assert first.startswith("Installing with")
    assert first.endswith("apt-get: lack")
    assert last.startswith("apt-get install")
    assert last.endswith("=0 lack")


def test_without_apt_it_prints_the_list():
    done = need_packages({})
    assert done.returncode == 2
    assert done.stderr.endswith("TENSORVET_NO_INSTALL=1: lack\n")
