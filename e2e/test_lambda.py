"""A commit on S3 becomes the right rows in Trino, by way of the built Lambda binary."""

import json
import uuid
from urllib.parse import quote_plus

import boto3
import pytest

from harness.function import running
from harness.lake import Table
from harness.spark import BUCKET

QUEUE = "arn:aws:sqs:us-east-1:123456789012:commits"


@pytest.fixture
def function(binaries, lake, database, tmp_path):
    with running(binaries / "lambda", tmp_path, {"DELTASYNC_DATABASE": database}) as started:
        yield started


def commit_key(table):
    return f"{table.key}/_delta_log/{table.delta().version():020}.json"


def notification(key):
    s3 = {"s3SchemaVersion": "1.0", "bucket": {"name": BUCKET}, "object": {"key": quote_plus(key, safe="/")}}
    return {"Records": [{"eventVersion": "2.1", "eventSource": "aws:s3", "eventName": "ObjectCreated:Put", "s3": s3}]}


def event_bridge(key):
    detail = {"version": "0", "bucket": {"name": BUCKET}, "object": {"key": key}, "reason": "PutObject"}
    return {"version": "0", "source": "aws.s3", "detail-type": "Object Created", "detail": detail}


def sns(event):
    return {"Type": "Notification", "TopicArn": QUEUE.replace("sqs", "sns"), "Message": json.dumps(event)}


def sqs(*bodies, queue=QUEUE):
    records = [
        {
            "messageId": str(uuid.uuid4()),
            "receiptHandle": "handle",
            "body": body if isinstance(body, str) else json.dumps(body),
            "attributes": {"ApproximateReceiveCount": "1"},
            "eventSource": "aws:sqs",
            "eventSourceARN": queue,
        }
        for body in bodies
    ]
    return {"Records": records}


def failures(reply):
    return [failure["itemIdentifier"] for failure in (reply or {}).get("batchItemFailures") or []]


ROUTES = {
    "direct": notification,
    "sqs": lambda key: sqs(notification(key)),
    "sns and sqs": lambda key: sqs(sns(notification(key))),
    "eventbridge and sqs": lambda key: sqs(event_bridge(key)),
}


@pytest.mark.parametrize("route", ROUTES)
def test_rows_follow_each_commit(function, table, route):
    def check():
        assert failures(function.invoke(ROUTES[route](commit_key(table)))) == []
        assert table.served() == table.written()

    table.append({"id": [1, 2], "day": ["mon", "tue"]}, partition_by=["day"])
    check()
    table.append({"id": [3], "day": ["mon"]})
    check()
    table.append({"id": [4, 5], "day": ["wed", "wed"]})
    check()
    table.append({"id": [6], "day": ["mon"], "note": ["new"]}, schema_mode="merge")
    check()
    table.delta().delete("id IN (2, 4)")
    check()
    assert table.partitions() == [["mon"], ["wed"]]
    assert table.delta().optimize.compact()["numFilesRemoved"] == 3
    check()
    assert len(table.delta().vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)) == 5
    check()
    assert [row["id"] for row in table.served()] == [1, 3, 6, 5]
    table.run("verify", "--files")


def test_iceberg_follows_each_commit(binaries, database, table, tmp_path):
    settings = {"DELTASYNC_DATABASE": database, "DELTASYNC_FORMAT": "iceberg"}
    with running(binaries / "lambda", tmp_path, settings) as function:
        for n in range(2):
            table.append({"id": [n], "day": ["mon"]}, partition_by=["day"])
            assert failures(function.invoke(sqs(event_bridge(commit_key(table))))) == []
            assert table.served(catalog="iceberg") == table.written()


def test_notifications_from_the_bucket(function, lake, table):
    """The bucket notifies of every write here, ours included, and the queue must still run dry."""
    client = boto3.client("sqs")
    queue = client.create_queue(QueueName="commits")["QueueUrl"]
    rule = {"QueueArn": QUEUE, "Events": ["s3:ObjectCreated:*"]}
    rule["Filter"] = {"Key": {"FilterRules": [{"Name": "prefix", "Value": table.key}]}}
    lake.s3.put_bucket_notification_configuration(
        Bucket=BUCKET, NotificationConfiguration={"QueueConfigurations": [rule]}
    )
    for n in range(3):
        table.append({"id": [n], "part": [f"p {n}"]}, partition_by=["part"])
    table.delta().create_checkpoint()

    for _ in range(10):
        messages = client.receive_message(QueueUrl=queue, MaxNumberOfMessages=10).get("Messages", [])
        if not messages:
            break
        assert failures(function.invoke(sqs(*(message["Body"] for message in messages)))) == []
        for message in messages:
            client.delete_message(QueueUrl=queue, ReceiptHandle=message["ReceiptHandle"])
    assert not messages
    assert table.served() == table.written()


def test_late_and_doubled_events_write_nothing(function, lake, table):
    table.append({"id": [1]})
    first = commit_key(table)
    table.append({"id": [2]})
    function.invoke(notification(first))
    assert table.served() == [{"id": 1}, {"id": 2}]

    lake.writes()
    assert failures(function.invoke(sqs(notification(commit_key(table)), notification(first)))) == []
    assert lake.writes() == []


def test_a_bad_table_fails_only_its_own_message(function, lake, database):
    good, bad = Table(lake, database, "good"), Table(lake, database, "bad")
    good.append({"id": [1]})
    bad.append({"id": [1]})
    bad_key = commit_key(bad)
    bad.put(f"_delta_log/{0:020}.json", b'{"protocol":{"minReaderVe')

    event = sqs(notification(bad_key), "not JSON", notification(commit_key(good)))
    assert sorted(failures(function.invoke(event))) == sorted(record["messageId"] for record in event["Records"][:2])
    assert good.served() == [{"id": 1}]


def test_scheduled_upkeep(function, binaries, database, table, tmp_path):
    """The schedule's one message compacts, checkpoints and vacuums, and every reader keeps its rows."""
    retention = {"delta.deletedFileRetentionDuration": "interval 0 seconds"}
    table.append({"id": [0], "day": ["mon"]}, partition_by=["day"], configuration=retention)
    for n in range(1, 6):
        table.append({"id": [n], "day": ["mon" if n % 2 else "tue"]})
    function.invoke(notification(commit_key(table)))
    rows = table.served()

    s3, client = boto3.client("s3"), boto3.client("sqs")
    folder = f"s3://{BUCKET}/{table.key.rsplit('/', 1)[0]}"
    rules = {"rules": [{"match": f"s3://{BUCKET}/{table.key}", "upkeep": ["optimize", "checkpoint", "vacuum"]}]}
    s3.put_object(Bucket=BUCKET, Key=f"{database}.yaml", Body=json.dumps(rules))
    queue = client.create_queue(QueueName="upkeep")["QueueUrl"]
    client.send_message(
        QueueUrl=queue, MessageBody=json.dumps({"deltasync": "sweep", "url": folder, "searchEvery": "1d"})
    )

    scratch = tmp_path / "upkeep"
    scratch.mkdir()
    settings = {
        "_HANDLER": "upkeep",
        "DELTASYNC_DATABASE": database,
        "DELTASYNC_CONFIG": f"s3://{BUCKET}/{database}.yaml",
    }
    with running(binaries / "lambda", scratch, settings) as upkeep:
        while messages := client.receive_message(QueueUrl=queue).get("Messages"):
            event = sqs(messages[0]["Body"], queue=QUEUE.replace("commits", "upkeep"))
            assert failures(upkeep.invoke(event)) == [], upkeep.log.read_text()
            client.delete_message(QueueUrl=queue, ReceiptHandle=messages[0]["ReceiptHandle"])
            assert table.served() == rows

    lines = [json.loads(line) for line in upkeep.log.read_text().splitlines()]
    steps = [(line["step"], line["outcome"]) for line in lines if line["msg"] == "upkeep"]
    assert steps == [("optimize", "done"), ("checkpoint", "done"), ("vacuum", "done")], lines
    assert len(rows) == 6
    assert table.written() == rows
    assert len(s3.list_objects_v2(Bucket=BUCKET, Prefix=f"{table.key}/day=")["Contents"]) == 2
    table.run("verify", "--files")
