"""The SAM template passes the real SAM CLI, and the Go tests for an outside endpoint pass on moto."""

import os
import re
import subprocess

from harness.tools import CHECKOUT, installed

ELF_MAGIC, ELF_AARCH64 = b"\x7fELF", b"\xb7\x00"


def run(*command, **env):
    done = subprocess.run(command, cwd=CHECKOUT, env={**os.environ, **env}, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def sam(*args):
    return run(installed("sam") / "bin/sam", *args, SAM_CLI_TELEMETRY="0")


def test_sam_validate(endpoint):
    assert "is a valid SAM Template" in sam("validate", "--lint")


def test_sam_build(endpoint, tmp_path):
    sam("build", "--build-dir", tmp_path / "build", "--cache-dir", tmp_path / "cache")
    for function in ("SyncFunction", "UpkeepFunction"):
        header = (tmp_path / "build" / function / "bootstrap").read_bytes()[:20]
        assert (header[:4], header[18:]) == (ELF_MAGIC, ELF_AARCH64)


def test_endpoint_suite(endpoint):
    output = run("make", "localstack-test", "ARGS=-v")
    assert re.findall(r"--- SKIP: .*", output) == []
    assert re.search(r"--- PASS: .*Glue", output), output
