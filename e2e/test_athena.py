"""Our SQL, executed by Hive and Trino: names, comments and values come back as they went in."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from deltalake import write_deltalake

DRIFT = 4
ATHENA = ("--catalog", "athena")

COMMENT = """it's "x" \\ \\' \\n '); DROP TABLE t; -- ${system:user.name} /* é 日本 \\"""
VALUES = [
    "it's",
    "a\\",
    "a\\'b",
    'a"b',
    "') LOCATION 's3://x/",
    "${system:user.name}",
    "a;b -- c",
    "a%20b",
    "a/b=c",
    "é",
]
HOSTILE = pa.schema(
    [
        pa.field("select", pa.int64(), metadata={"comment": COMMENT}),
        pa.field("back`tick", pa.string()),
        pa.field("it's; -- é", pa.string()),
        pa.field("_nested", pa.struct([("from", pa.int64()), ("a b", pa.list_(pa.string()))])),
        pa.field("partition", pa.string(), metadata={"comment": COMMENT}),
    ]
)


@pytest.fixture
def hostile(table):
    rows = [(n, "b", "q", (n, ["x"]), value) for n, value in enumerate(VALUES)]
    data = pa.Table.from_pylist([dict(zip(HOSTILE.names, row, strict=True)) for row in rows], HOSTILE)
    write_deltalake(table.url, data, partition_by=["partition"], description=COMMENT)
    return table


def assert_came_back_unchanged(table):
    entry = table.entry()
    columns = entry["StorageDescriptor"]["Columns"] + entry["PartitionKeys"]
    assert [column["Name"] for column in columns] == HOSTILE.names
    assert [columns[0]["Comment"], columns[-1]["Comment"], entry["Parameters"]["comment"]] == [COMMENT] * 3
    assert table.partitions() == sorted([value] for value in VALUES)
    assert table.served() == table.written()


def test_ddl_command(hostile, hive, lake):
    hostile.run("sync", "--catalog", "file")  # For the manifests.
    statements = json.loads(hostile.run("ddl", "--partitions", "--json").stdout)["results"][0]["statements"]
    printed = hostile.run("ddl", "--partitions").stdout
    assert printed.split() == " ".join(statement.removesuffix(";") + ";" for statement in statements).split()

    hive.execute(f"CREATE DATABASE {hostile.database}")
    for statement in statements:
        hive.execute(statement.removesuffix(";"))
    hive.copy_to(lake.glue, hostile.database)
    assert_came_back_unchanged(hostile)


def test_athena_catalog_with_hostile_text(hostile, athena):
    hostile.sync_and_check(*ATHENA)
    assert_came_back_unchanged(hostile)

    hostile.delta().delete('"select" < 8')
    hostile.sync_and_check(*ATHENA)
    assert hostile.partitions() == sorted([value] for value in VALUES[8:])


def test_athena_catalog_life_cycle(table, athena):
    def verbs():
        sent, athena.statements = athena.statements, []
        return {" ".join(statement.split()[:2]) for statement in sent} - {"SHOW PARTITIONS"}

    table.append({"id": [1, 2], "part": ["a", "b"]}, partition_by=["part"])
    table.sync_and_check(*ATHENA)
    assert "CREATE EXTERNAL" in verbs()

    table.append({"id": [3], "part": ["c"]})
    table.delta().delete("part = 'a'")
    table.sync_and_check(*ATHENA)
    assert verbs() == {"ALTER TABLE"}

    table.append({"id": [4], "part": ["b"], "note": ["new"]}, schema_mode="merge")
    table.sync_and_check(*ATHENA)
    assert verbs() >= {"DROP TABLE", "CREATE EXTERNAL"}

    table.run("unpublish")
    assert table.lake.glue.get_tables(DatabaseName=table.database)["TableList"] == []


def test_athena_catalog_with_typed_partition_keys(table, athena):
    """Hive respells some values, which must not look like drift."""
    keys = {
        "n": [-1, 2],
        "b": [True, False],
        "d": pa.array([Decimal("1.20"), Decimal("3.00")], pa.decimal128(5, 2)),
        "day": [date(2024, 1, 2), date(2024, 1, 3)],
        "at": [datetime(2024, 1, 2, 3, 4, 5, us, UTC) for us in (0, 678000)],
    }
    table.append({"id": [1, 2], **keys}, partition_by=list(keys))
    table.sync_and_check(*ATHENA)
    table.delta().delete("id = 1")
    table.sync_and_check(*ATHENA)
    assert len(table.partitions()) == 1


def test_athena_catalog_with_a_null_partition(table, athena):
    table.append({"id": [1, 2], "part": ["a", None]}, partition_by=["part"])
    table.sync_and_check(*ATHENA)
    table.delta().delete("id = 2")
    table.sync_and_check(*ATHENA)
    assert table.partitions() == [["a"]]


def test_verify_counts_rows_through_the_engine(table, athena):
    def counts(expect):
        return json.loads(table.run("verify", "--query", "--json", expect=expect).stdout)["results"][0]["rows"]

    table.append({"id": [1, 2, 3], "part": ["a", "a", "b"]}, partition_by=["part"])
    table.run("sync")
    assert counts(expect=0) == {"version": 0, "log": 3, "athena": 3}

    # Only a query can notice a data file that was replaced.
    manifests = table.manifests()
    two_rows, one_row = (manifests[f"part={part}/manifest"][0].removeprefix(f"{table.url}/") for part in "ab")
    table.put(two_rows, table.read(one_row))
    table.run("verify", "--files")
    assert counts(expect=DRIFT) == {"version": 0, "log": 3, "athena": 2}
