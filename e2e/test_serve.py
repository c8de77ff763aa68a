"""`deltasync serve` as a process, and as the Dockerfile and compose.yaml start it."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import boto3
import yaml

from harness import localstack
from harness.lake import MANIFESTS, Table, product_environment
from harness.services import free_port, get, process
from harness.spark import BUCKET
from harness.tools import CHECKOUT


class Server:
    def __init__(self, log):
        self.log = log

    def lines(self, **fields):
        whole = self.log.read_text().split("\n")[:-1]
        return [line for line in map(json.loads, whole) if fields.items() <= line.items()]

    def until(self, holds):
        deadline = time.monotonic() + 90
        while not holds():
            assert time.monotonic() < deadline, self.log.read_text()[-5000:]
            time.sleep(0.1)

    def logs(self, **fields):
        self.until(lambda: self.lines(**fields))

    def get(self, path):
        [serving] = self.lines(msg="serving")
        return get(f"http://{serving['listen']}{path}").decode()


@contextmanager
def serving(command, log, env):
    with process(command, log.parent, log, env) as child:
        server = Server(log)
        server.logs(msg="serving")
        yield server
        child.send_signal(signal.SIGTERM)
        assert child.wait(timeout=30) == 0, log.read_text()


def test_serve_keeps_a_lake_through_a_restart_and_a_broken_config(lake, database, tmp_path):
    events, later = Table(lake, database), Table(lake, database, "later")
    config = tmp_path / "deltasync.yaml"
    rules = f"database: {database}\nrules:\n  - match: s3://{BUCKET}/{database}\n    upkeep: [optimize, checkpoint]\n"
    config.write_text(rules)
    intervals = ["--interval=200ms", "--search-interval=1s", "--sweep-interval=2s", "--upkeep-interval=2s"]
    command = [lake.cli, "serve", "--config", config, "--listen", "127.0.0.1:0", *intervals]

    def append(table, *ids):
        for n in ids:
            table.append({"id": [n], "day": ["mon"]}, partition_by=["day"])

    def files(table):
        return table.delta().file_uris()

    def published(server, table):
        server.until(lambda: server.lines(msg="sync", location=table.url, version=table.delta().version()))
        server.until(lambda: [sorted(lines) for lines in table.manifests().values()] == [sorted(files(table))])
        assert table.served() == table.written()

    def compacted(server, table):
        server.until(lambda: len(files(table)) == 1)
        published(server, table)

    append(events, 1, 2, 3)
    with serving(command, tmp_path / "first.log", product_environment()) as server:
        compacted(server, events)
        append(later, 1, 2)
        compacted(server, later)

        lake.glue.delete_partition(DatabaseName=database, TableName=events.name, PartitionValues=["mon"])
        server.until(lambda: events.partitions() == [["mon"]])
        events.delete(f"{MANIFESTS}/day=mon/manifest")
        published(server, events)
        server.logs(msg="mended")
        assert server.lines(level="ERROR") == []

    append(events, 4, 5)
    later.put(f"{MANIFESTS}/day=mon/manifest", b"")  # Only a full sync compares the content.
    with serving([*command, "--full-sweep-interval=5s"], tmp_path / "second.log", product_environment()) as server:
        compacted(server, events)
        published(server, later)

        config.write_text(rules + "  - mach: oops\n")
        server.logs(msg="bad configuration")
        append(events, 6, 7)
        checks = len(server.lines(msg="check"))
        server.until(lambda: len(server.lines(msg="check")) >= checks + 3)  # Two upkeeps have been due.
        published(server, events)
        assert len(files(events)) == 3
        assert server.get("/healthz") == "ok\n"

        config.write_text(rules)
        compacted(server, events)
        assert [row["id"] for row in events.served()] == [1, 2, 3, 4, 5, 6, 7]
        compactions = r'^deltasync_files_compacted_total\{work="upkeep"\} 6$'
        server.until(lambda: re.search(compactions, server.get("/metrics"), re.MULTILINE))
    lake.run("verify", "--recursive", "--files", "--config", str(config))


def build_as_the_dockerfile_does(context):
    """Returns the image's entry point and default command, with the binary built from what Docker would be sent."""
    assert (CHECKOUT / ".dockerignore").read_text().split() == ["*", "!go.mod", "!go.sum", "!**/*.go", "**/*_test.go"]
    sources = [file for file in CHECKOUT.rglob("*.go") if not file.name.endswith("_test.go")]
    for file in [CHECKOUT / "go.mod", CHECKOUT / "go.sum", *sources]:
        copy = context / file.relative_to(CHECKOUT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    steps = [line.split(" ", 1) for line in (CHECKOUT / "Dockerfile").read_text().splitlines() if line[:1].isupper()]
    last = dict(steps)
    subprocess.run(last["RUN"], shell=True, cwd=context, check=True, env={**os.environ, "VERSION": "dev"})
    _, built, installed = last["COPY"].split()
    assert [installed] == [f"/usr/local/bin/{name}" for name in json.loads(last["ENTRYPOINT"])]
    return context / built.removeprefix(last["WORKDIR"] + "/"), json.loads(last["CMD"])


def test_commands_of_the_image_and_of_compose(tmp_path_factory, tmp_path):
    binary, default_command = build_as_the_dockerfile_does(tmp_path_factory.mktemp("context"))
    config = tmp_path / "deltasync.yaml"
    config.write_text("rules: {match: lake}")
    shutil.copytree(CHECKOUT / "testdata/orders", tmp_path / "lake/orders")
    with serving([binary, *default_command], tmp_path / "image.log", {"DELTASYNC_CONFIG": str(config)}) as server:
        server.logs(msg="sync", outcome="synced")

    with localstack.running(tmp_path_factory.mktemp("localstack")) as endpoint:
        text = re.sub(r"\$\{\w+:-(.*?)\}", r"\1", (CHECKOUT / "compose.yaml").read_text())
        text = re.sub(r"http://(localstack|localhost):4566", endpoint, text)
        compose = yaml.safe_load(text.replace('":9090"', f'"127.0.0.1:{free_port()}"'))
        subprocess.run([sys.executable, "-c", compose["configs"]["lake"]["content"]], check=True)
        service = compose["services"]["deltasync"]
        env = {**service["environment"], "AWS_EC2_METADATA_DISABLED": "true"}
        with serving([binary, *service["command"]], tmp_path / "compose.log", env) as server:
            server.logs(msg="sweep", tables=0)
            s3 = boto3.Session("test", "test", region_name="us-east-1").client("s3", endpoint_url=endpoint)
            table = CHECKOUT / "testdata/orders"
            for file in [*table.glob("order_date=*/*"), *sorted(table.glob("_delta_log/*.json"))]:
                s3.upload_file(str(file), "lake", f"orders/{file.relative_to(table)}")
            server.logs(msg="sync", location="s3://lake/orders", version=5, Events=1)
            assert server.get("/healthz") == "ok\n"
            assert server.lines(level="ERROR") == []
