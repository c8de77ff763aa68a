"""The SAM template passes the real SAM CLI, and the Go tests for an outside endpoint pass on moto."""

import re

from harness.tools import run, sam

ELF_MAGIC, ELF_AARCH64 = b"\x7fELF", b"\xb7\x00"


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
