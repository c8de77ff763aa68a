"""While merges and syncs run beside Spark, Trino's rows equal Spark's after each commit."""

import json
import subprocess
import threading
from contextlib import contextmanager

import pytest

from harness.lake import product_environment
from harness.tools import CHECKOUT

COLUMNS = """id INT, price INT, day DATE, secret STRING, at TIMESTAMP, local TIMESTAMP_NTZ, large DECIMAL(38, 10),
    s STRUCT<a: INT, gone: STRING, deep: ARRAY<STRUCT<x: DOUBLE>>>, m MAP<STRING, ARRAY<INT>>, part STRING"""
ROWS = """SELECT int(id) id, int(id * 7) price, date_add(DATE'2024-01-01', int(id)) day, concat('secret-', id) secret,
    timestamp_micros(1700000000123456 + id * 1000001) at, TIMESTAMP_NTZ'2024-01-02 03:04:05.678901' local,
    cast(id * 123456789012345678.0123456789 AS DECIMAL(38, 10)) large,
    if(id % 5 = 0, NULL, named_struct('a', int(id), 'gone', 'secret-nested',
        'deep', if(id % 3 = 0, array(), array(named_struct('x', id / 3), NULL)))) s,
    if(id % 4 = 0, NULL, map('k', array(int(id), NULL), 'none', NULL)) m, char(97 + id % 2) part FROM ids"""


def merge(table, *flags):
    [result] = json.loads(table.lake.run("optimize", table.url, "--copies", *flags, "--json").stdout)["results"]
    assert "skipped" not in result["optimize"]
    return result["optimize"]


def listed(table):
    return [line for lines in table.manifests().values() for line in lines]


def is_all_merged(table):
    return all("/merged-" in line for line in listed(table))


@contextmanager
def merging_and_syncing(table):
    """Runs both commands in turn, over and over. Either may find the table busy, and neither may fail otherwise."""
    stop, errors = threading.Event(), []

    def work():
        while not stop.is_set():
            for command in (["optimize", table.url, "--copies"], ["sync", table.url]):
                done = subprocess.run(
                    [table.lake.cli, *command], env=product_environment(), capture_output=True, text=True, check=False
                )
                if done.returncode and "holds the table's lease" not in done.stderr:
                    errors.append(done.stderr)
            stop.wait(0.3)

    worker = threading.Thread(target=work)
    worker.start()
    try:
        yield
    finally:
        stop.set()
        worker.join()
    assert errors == []


def stream(table, scratch, first, batches):
    """Has Structured Streaming commit one micro-batch for each file of six ids."""
    source = scratch / "source"
    source.mkdir(exist_ok=True)
    for start in range(first, first + 6 * batches, 6):
        (source / f"{start}.csv").write_text("".join(f"{n}\n" for n in range(start, start + 6)))
    table.spark.readStream.option("maxFilesPerTrigger", 1).csv(str(source), "id LONG").createOrReplaceTempView("ids")
    writer = table.spark.sql(ROWS).writeStream.format("delta").option("checkpointLocation", str(scratch / "offsets"))
    writer.trigger(availableNow=True).start(table.url).awaitTermination()


def upload(table):
    """Puts the data files before the log that names them, as a writer does."""
    log = {path: modified for path, modified in table.mirrored.items() if path.startswith("_delta_log/")}
    table.mirrored = {path: modified for path, modified in table.mirrored.items() if path not in log}
    table.mirror(table.folder, leave_out=("_delta_log",))
    table.mirrored |= log
    table.mirror(table.folder)


def check(table):
    upload(table)
    table.run("sync")
    assert table.served() == table.written()


@pytest.mark.parametrize("mapping", ["none", "name"])
def test_a_stream_that_is_merged_all_the_while(spark_table, mapping, tmp_path):
    table = spark_table
    table.sql(f"""CREATE TABLE $t ({COLUMNS}) USING delta PARTITIONED BY (part) TBLPROPERTIES (
        'delta.enableDeletionVectors' = 'true', 'delta.enableTypeWidening' = 'true',
        'delta.columnMapping.mode' = '{mapping}')""")
    table.run("sync")

    def commit(statement):
        """Each statement meets a table that is merged whole, while the next merge is under way."""
        print(statement)  # Shown if the check fails.
        merge(table)
        assert any("/merged-" in line for line in listed(table))
        assert table.served() == table.written()
        table.spark.sql(statement.replace("$t", f"delta.`{table.url}`")).collect()
        check(table)

    with merging_and_syncing(table):
        for first in (0, 18):
            stream(table, tmp_path, first, 3)
            check(table)
        commit("DELETE FROM $t WHERE id IN (0, 7)")
        commit("""MERGE INTO $t t USING (SELECT explode(array(2, 3, 100)) AS id) s ON t.id = s.id
            WHEN MATCHED AND s.id = 2 THEN DELETE
            WHEN MATCHED THEN UPDATE SET secret = 'merged'
            WHEN NOT MATCHED THEN INSERT (id, part) VALUES (s.id, 'a')""")
        commit("RESTORE TABLE $t TO VERSION AS OF 7")
        commit("ALTER TABLE $t SET TBLPROPERTIES ('delta.enableRowTracking' = 'true')")  # It adds every file again.
        commit("UPDATE $t SET price = -1 WHERE id = 9")
        commit("ALTER TABLE $t ADD COLUMNS (note STRING, s.b LONG)")
        commit("INSERT INTO $t (id, note, part) VALUES (101, 'new', 'a'), (102, 'new', 'b')")
        commit("ALTER TABLE $t ALTER COLUMN price TYPE DECIMAL(12, 2)")
        if mapping == "name":
            commit("ALTER TABLE $t RENAME COLUMN secret TO hidden")
            commit("ALTER TABLE $t DROP COLUMN s.gone")

    merge(table, "--zorder-by", "id,at")
    assert is_all_merged(table)
    table.sync_and_check()
    assert table.count("id = 9 AND price = -1") == table.count("at = TIMESTAMP '2023-11-14 22:13:25.123461'") == 1

    table.sql("OPTIMIZE $t")
    table.sync_and_check()
    assert not any("/merged-" in line for line in listed(table))
    table.run("sync", "--grace", "1ms")
    assert not any("merged-" in path for path in table.objects("_deltasync/"))


@pytest.mark.usefixtures("both_trinos")
@pytest.mark.parametrize("name", sorted(answer.stem for answer in (CHECKOUT / "testdata").glob("*.json")))
def test_merging_changes_no_value_of_a_fixture(table, name):
    table.mirror(CHECKOUT / "testdata" / name)
    table.run("sync")
    before = table.served()

    merge(table)

    assert all(len(lines) <= 1 for lines in table.manifests().values())
    assert table.served() == before
    table.run("verify", "--files")
