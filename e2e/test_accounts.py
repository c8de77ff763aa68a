"""One Lambda serves buckets of two accounts and regions, and the CLI checks them by the same rules."""

import subprocess

import boto3
import pytest

from harness.function import running
from harness.lake import product_environment
from harness.tools import CHECKOUT

ROLE = "arn:aws:iam::111111111111:role/deltasync"
ORDERS = CHECKOUT / "testdata/orders"
RULES = f"""
database: accounts
rules:
  - {{match: s3://accounts-eu, role-arn: "{ROLE}", external-id: finance-7, region: eu-west-1}}
  - {{match: s3://accounts-home}}
"""
SETTINGS = {
    "DELTASYNC_CONFIG": "s3://accounts-home/rules.yaml",
    "DELTASYNC_SWEEP_URL": "s3://accounts-home/delta/",
    "DELTASYNC_MORE_FOLDERS": "accounts-eu/delta/",
}


@pytest.fixture
def finance(endpoint):
    """A session in the other account."""
    keys = boto3.client("sts").assume_role(RoleArn=ROLE, RoleSessionName="owner")["Credentials"]
    return boto3.Session(keys["AccessKeyId"], keys["SecretAccessKey"], keys["SessionToken"], "eu-west-1")


def upload(session, bucket, folder):
    for file in ORDERS.rglob("*"):
        if file.is_file():
            key = f"{folder}/{file.relative_to(ORDERS)}"
            session.client("s3").put_object(Bucket=bucket, Key=key, Body=file.read_bytes())


def published(session, region):
    glue = session.client("glue", region_name=region)
    if "accounts" not in [database["Name"] for database in glue.get_databases()["DatabaseList"]]:
        return {}
    tables = glue.get_tables(DatabaseName="accounts")["TableList"]
    return {table["Name"]: table["Parameters"]["deltasync.location"] for table in tables}


def commit_event(bucket, folder):
    detail = {"bucket": {"name": bucket}, "object": {"key": f"{folder}/_delta_log/{5:020}.json"}}
    return {"source": "aws.s3", "detail-type": "Object Created", "detail": detail}


def test_two_accounts_and_regions(binaries, finance, tmp_path):
    def cli(*args, expect=0):
        env = {**product_environment(), **SETTINGS}
        done = subprocess.run([binaries / "cli", *args], env=env, capture_output=True, text=True, check=False)
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout + done.stderr

    home = boto3.Session()
    home.client("s3").create_bucket(Bucket="accounts-home")
    home.client("s3").put_object(Bucket="accounts-home", Key="rules.yaml", Body=RULES)
    finance.client("s3").create_bucket(
        Bucket="accounts-eu", CreateBucketConfiguration={"LocationConstraint": "eu-west-1"}
    )
    upload(home, "accounts-home", "delta/orders")
    for folder in ("delta/orders", "delta/silent", "private/salaries"):
        upload(finance, "accounts-eu", folder)

    with running(binaries / "lambda", tmp_path, SETTINGS) as function:
        function.invoke(commit_event("accounts-eu", "delta/orders"))
        function.invoke(commit_event("accounts-eu", "private/salaries"))
        assert published(finance, "eu-west-1") == {"orders": "s3://accounts-eu/delta/orders"}
        function.invoke({"deltasync": "sweep", "all": True, "searchEvery": "1d", "thenCheck": True})
        log = function.log.read_text()
    assert '"HealthyTables":3,"UnhealthyTables":0' in log
    assert "finance-7" not in log
    assert sorted(published(finance, "eu-west-1")) == ["orders", "silent"]
    assert published(home, "us-east-1") == {"orders": "s3://accounts-home/delta/orders"}

    assert "3 healthy" in cli("status", "-r", "--check", "s3://accounts-home/delta", "s3://accounts-eu/delta")
    refusal = cli("sync", "s3://accounts-eu/delta/orders", "--catalog-role-arn", "none", expect=3)
    assert "published in account 111111111111" in refusal
    assert published(home, "eu-west-1") == published(finance, "us-east-1") == {}
