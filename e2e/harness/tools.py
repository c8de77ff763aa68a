"""Finds the pinned tools, installing them on first use, and runs them."""

import os
import subprocess
from functools import cache
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


@cache
def installed(tool: str) -> Path:
    """Returns the tool's folder. The installer says on stderr which prerequisite is missing."""
    done = subprocess.run([CHECKOUT / ".ci/tools", tool], check=True, stdout=subprocess.PIPE, text=True)
    return Path(done.stdout.strip()) / tool


def run(*command: str | Path, **env: str) -> str:
    """Returns what a command prints in the checkout, where it must succeed."""
    done = subprocess.run(command, cwd=CHECKOUT, env={**os.environ, **env}, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def sam(*args: str | Path) -> str:
    return run(installed("sam") / "bin/sam", *args, SAM_CLI_TELEMETRY="0")
