"""Upkeep leaves the rows of other projects' tables as they were. DELTASYNC_CORPUS is as in test_corpus.py."""

import json
import os
import subprocess
import tarfile
import time
from collections import Counter

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder

from harness.lake import product_environment
from harness.tools import CHECKOUT

CORPUS = CHECKOUT / os.environ["DELTASYNC_CORPUS"]
EXPECTED = json.loads((CORPUS / "expected.json").read_text(encoding="utf-8"))
REFUSED = 3
# delta-rs reads INT96 as nanoseconds, in which the year 9999 overflows.
MISREAD_BY_DELTA_RS = ("table_with_edge_timestamps",)


def by_delta_rs(folder, _request):
    rows = pa.table(QueryBuilder().register("t", DeltaTable(folder)).execute("SELECT * FROM t").read_all())
    return Counter(map(repr, rows.to_pylist()))


def by_spark(folder, request):
    spark = request.getfixturevalue("spark_session")
    spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()
    rows = spark.read.format("delta").load(folder.as_uri()).selectExpr("cast(struct(*) AS STRING)")
    return Counter(row[0] for row in rows.collect())


def choose_reader(folder, count, request):
    """Returns the first reader that gets the untouched table's row count right, and its rows."""
    failures = []
    for read in [by_spark] if folder.name in MISREAD_BY_DELTA_RS else [by_delta_rs, by_spark]:
        try:
            rows = read(folder, request)
        except Exception as failure:  # noqa: BLE001
            failures.append(str(failure)[:300])
            continue
        if rows.total() == count:
            return read, rows
    raise AssertionError(f"no reader finds the {count} rows of {folder}: {failures}")


def remove_older_commits(folder):
    log = folder / "_delta_log"
    version = json.loads((log / "_last_checkpoint").read_text())["version"]
    for file in log.glob("0*"):
        if int(file.name[:20]) < version:
            file.unlink()


def test_upkeep_keeps_the_rows(binaries, tmp_path, request, capsys):
    with tarfile.open(CORPUS / "tables.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    counts, refusals, wrong = Counter(), [], []

    def run(command, folder, *flags):
        args = [binaries / "cli", command, folder, "--json", *flags]
        done = subprocess.run(args, env=product_environment(), capture_output=True, encoding="utf-8", check=False)
        counts["commands"] += 1
        if done.returncode:
            (refusals if done.returncode == REFUSED else wrong).append(f"{command} {folder}: {done.stderr}")
        return done.returncode == 0

    for name, expected in EXPECTED.items():
        if "rows" not in expected:
            continue
        folder = tmp_path / name
        read, before = choose_reader(folder, expected["rows"], request)
        counts[f"tables read {read.__name__}"] += 1
        files = set(folder.rglob("*.parquet"))
        run("optimize", folder)
        if run("checkpoint", folder):
            remove_older_commits(folder)
        time.sleep(0.01)  # What was removed in this very millisecond would be within even no retention.
        run("vacuum", folder, "--retain", "0", "--force")
        counts["tables that lost old Parquet files"] += not all(file.exists() for file in files)
        if read(folder, request) != before:
            wrong.append(f"{name}: its rows changed")

    with capsys.disabled():
        print("", dict(counts), f"{len(refusals)} refused:", *refusals, sep="\n")
    assert wrong == []
    assert len(refusals) <= counts["commands"] / 10
