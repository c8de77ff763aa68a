"""pyiceberg reads a table whose first sync took over the work of one that was cut short."""

import subprocess

import boto3
from pyiceberg.table import StaticTable
from werkzeug import Request, Response

from harness.emulator import Emulator
from harness.engine import comparable
from harness.iceberg import by_pyiceberg
from harness.lake import product_environment
from harness.services import serving
from test_fixtures import FIXTURES, as_recorded
from test_iceberg import recorded_rows

NAME = "deletion_vectors"


def test_a_resumed_table_has_its_rows(binaries, endpoint, monkeypatch):
    emulator, denied = Emulator(), [".metadata.json"]

    def serve(request):
        if request.method == "PUT" and request.path.endswith(tuple(denied)):
            request.get_data()
            return Response("<Error><Code>AccessDenied</Code></Error>", 403)
        return emulator.serve(request)

    def sync():
        command = [binaries / "cli", "sync", "s3://resumed/t", "--format", "iceberg", "--catalog", "file"]
        return subprocess.run(command, env=product_environment(), capture_output=True, text=True, check=False)

    with serving(Request.application(serve)) as port:
        url = f"http://127.0.0.1:{port}"
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        s3 = boto3.client("s3", endpoint_url=url)
        s3.create_bucket(Bucket="resumed")
        for path in (FIXTURES / NAME).rglob("*"):
            if path.is_file():
                s3.put_object(Bucket="resumed", Key=f"t/{path.relative_to(FIXTURES / NAME)}", Body=path.read_bytes())

        assert ".metadata.json" in sync().stderr
        left = {f"s3://resumed/{each['Key']}" for each in s3.list_objects_v2(Bucket="resumed")["Contents"]}
        denied.clear()
        assert sync().returncode == 0

        folder = "s3://resumed/t/_deltasync/default.t/iceberg"
        table = StaticTable.from_metadata(folder, {"s3.endpoint": url, "s3.region": "us-east-1"})
        assert comparable(as_recorded(by_pyiceberg(table))) == recorded_rows(NAME)
        deletes = {file.file_path for task in table.scan().plan_files() for file in task.delete_files}
        assert deletes & left
        assert {manifest.manifest_path for manifest in table.current_snapshot().manifests(table.io)} & left
