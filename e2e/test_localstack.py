"""The built Lambda hears of delta-rs's commits from LocalStack's bucket and queue, and publishes to moto's Glue."""

import io
import json
import time
import uuid
from contextlib import contextmanager

import boto3
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from harness import localstack, template
from harness.function import running
from harness.tools import run

# Events escape these characters, so a wrong reading of a key names a folder that has no table.
FOLDERS = {"plain": "lake/plain", "spaced": "lake/a b/spaced", "signs": "lake/c+d/env=100%/signs"}
PATIENCE_SECONDS = 120


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with localstack.running(tmp_path_factory.mktemp("localstack")) as url:
        yield url


@pytest.fixture
def bucket(address, endpoint, monkeypatch):
    """A new bucket, and an environment in which every service but Glue is LocalStack's."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", address)
    monkeypatch.setenv("AWS_ENDPOINT_URL_GLUE", endpoint)
    name = f"lake-{uuid.uuid4()}"
    boto3.client("s3").create_bucket(Bucket=name)
    return name


def notify_queue(bucket):
    """With no filter, the function also hears of data files and of all that it writes itself."""
    sqs = boto3.client("sqs")
    queue = sqs.create_queue(QueueName=bucket, Attributes={"VisibilityTimeout": "1800"})["QueueUrl"]
    rule = {"QueueArn": attribute(queue, "QueueArn"), "Events": ["s3:ObjectCreated:*"]}
    configure_notifications(bucket, {"QueueConfigurations": [rule]})
    return queue


def notify_event_bridge(bucket, **given):
    """The stack's own route: LocalStack makes the rule and the queues of template.yaml."""
    cloudformation = boto3.client("cloudformation")
    parameters = {"Bucket": bucket, "Prefix": "lake/", "SweepSchedule": "", "FullSweepSchedule": "", **given}
    cloudformation.create_stack(
        StackName=bucket,
        TemplateBody=template.part("CommitRule", "Queue", "DeadLetterQueue"),
        Parameters=[{"ParameterKey": name, "ParameterValue": value} for name, value in parameters.items()],
    )
    cloudformation.get_waiter("stack_create_complete").wait(StackName=bucket, WaiterConfig={"Delay": 1})
    configure_notifications(bucket, {"EventBridgeConfiguration": {}})
    queue = cloudformation.describe_stack_resource(StackName=bucket, LogicalResourceId="Queue")
    return queue["StackResourceDetail"]["PhysicalResourceId"]


def notify_as_a_further_bucket(bucket):
    return notify_event_bridge(bucket, Bucket="first", MoreFolders=f"logs/,{bucket}/lake/")


def configure_notifications(bucket, configuration):
    boto3.client("s3").put_bucket_notification_configuration(Bucket=bucket, NotificationConfiguration=configuration)


def attribute(queue, name):
    return boto3.client("sqs").get_queue_attributes(QueueUrl=queue, AttributeNames=[name])["Attributes"][name]


class Poller:
    """Does what Lambda does between a queue and its function, and requires that no message fails."""

    def __init__(self, queue, function):
        self.sqs, self.queue, self.arn = boto3.client("sqs"), queue, attribute(queue, "QueueArn")
        self.function = function
        self.delivered = []

    def deliver(self):
        received = self.sqs.receive_message(
            QueueUrl=self.queue, MaxNumberOfMessages=10, WaitTimeSeconds=1, MessageSystemAttributeNames=["All"]
        )
        messages = received.get("Messages", [])
        if messages:
            reply = self.function.invoke({"Records": [self.record(message) for message in messages]})
            assert not reply.get("batchItemFailures"), self.function.log.read_text()
        for message in messages:
            self.sqs.delete_message(QueueUrl=self.queue, ReceiptHandle=message["ReceiptHandle"])
            self.delivered.append(json.loads(message["Body"]))
        return len(messages)

    def record(self, message):
        return {
            "messageId": message["MessageId"],
            "receiptHandle": message["ReceiptHandle"],
            "body": message["Body"],
            "attributes": message["Attributes"],
            "eventSource": "aws:sqs",
            "eventSourceARN": self.arn,
        }

    def until(self, done):
        """Delivers until the queue has run dry and done() holds, since a notification may be late."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.deliver() or not done():
            assert time.monotonic() < deadline, self.function.log.read_text()

    def logged(self, msg):
        lines = [json.loads(line) for line in self.function.log.read_text().splitlines()]
        return [line for line in lines if line["msg"] == msg]

    def until_published(self, tables):
        wanted = {(table.url, table.delta().version()) for table in tables}
        self.until(lambda: wanted <= {(line["location"], line.get("version")) for line in self.logged("sync")})


@pytest.fixture
def polling(binaries, database, tmp_path):
    @contextmanager
    def start(queue):
        with running(binaries / "lambda", tmp_path, {"DELTASYNC_DATABASE": database}) as function:
            yield Poller(queue, function)

    return start


class Table:
    def __init__(self, bucket, database, name):
        self.bucket, self.database, self.name = bucket, database, name
        self.url = f"s3://{bucket}/{FOLDERS[name]}"
        self.uri = f"s3://{bucket}/{FOLDERS[name].replace('%', '%25')}"  # delta-rs takes a URI.

    def append(self, rows):
        ids, parts = zip(*rows, strict=True)
        write_deltalake(self.uri, pa.table({"id": ids, "part": parts}), mode="append", partition_by=["part"])

    def delta(self):
        return DeltaTable(self.uri)

    def partitions(self):
        return boto3.client("glue").get_partitions(DatabaseName=self.database, TableName=self.name)["Partitions"]

    def served(self):
        """Reads as an engine does: from Glue's partitions to their manifests, and on to the files."""
        return sorted(
            (row["id"], partition["Values"][0])
            for partition in self.partitions()
            for file in self.read(partition["StorageDescriptor"]["Location"].rstrip("/") + "/manifest").splitlines()
            for row in pq.read_table(io.BytesIO(self.read(file.decode()))).to_pylist()
        )

    def read(self, url):
        key = url.removeprefix(f"s3://{self.bucket}/")
        return boto3.client("s3").get_object(Bucket=self.bucket, Key=key)["Body"].read()


@pytest.fixture
def tables(bucket, database):
    return [Table(bucket, database, name) for name in FOLDERS]


def test_endpoint_suite_on_localstack(bucket):
    output = run("make", "localstack-test", "GLUE=no", "ARGS=-v")
    assert "--- SKIP" not in output
    assert "--- PASS: TestEndpointCommitReachesItsManifest" in output


@pytest.mark.parametrize("route", [notify_queue, notify_event_bridge, notify_as_a_further_bucket])
def test_commits_arrive(route, bucket, tables, polling):
    with polling(route(bucket)) as poller:
        for table in tables:
            table.append([(1, "a b"), (2, "c+d"), (3, "50%")])
        poller.until_published(tables)
        for table in tables:
            assert table.served() == [(1, "a b"), (2, "c+d"), (3, "50%")]

        for table in tables:
            table.append([(4, "a b"), (5, "%2F")])
            table.delta().delete("id IN (1, 2)")
            table.delta().create_checkpoint()
        poller.until_published(tables)
        for table in tables:
            assert table.served() == [(3, "50%"), (4, "a b"), (5, "%2F")]
            assert len(table.partitions()) == 3

    assert {line["outcome"] for line in poller.logged("sync")} <= {"synced", "unchanged"}
    if route is not notify_queue:
        assert len(poller.delivered) == 3 * len(tables), "the rule lets only commits through"


def test_the_test_event_is_acknowledged(bucket, polling):
    with polling(notify_queue(bucket)) as poller:
        poller.until(lambda: poller.delivered)
    assert [body["Event"] for body in poller.delivered] == ["s3:TestEvent"]
    assert poller.logged("unreadable event") == []


def test_a_sweep_sends_itself_the_tables(bucket, tables, polling):
    """No event announces these commits."""
    for table in tables:
        table.append([(1, "a b"), (2, "c+d")])
    with polling(notify_queue(bucket)) as poller:
        sweep = {"deltasync": "sweep", "url": f"s3://{bucket}/lake"}
        poller.sqs.send_message(QueueUrl=poller.queue, MessageBody=json.dumps(sweep))
        poller.until_published(tables)

    sent = [body["url"] for body in poller.delivered if body.get("deltasync") == "sync"]
    assert sorted(sent) == sorted(table.url for table in tables)
    for table in tables:
        assert table.served() == [(1, "a b"), (2, "c+d")]
