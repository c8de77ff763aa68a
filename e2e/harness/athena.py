"""Athena's API in front of real engines: Trino answers queries, and Hive executes DDL on symlink tables."""

import json
import re
import uuid
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from werkzeug import Request, Response

from harness.engine import Trino
from harness.glue import Json, ServiceError
from harness.hive import Hive

MAX_STATEMENT_BYTES = 262144

Result = list[list[object]]

TABLE_NAME = re.compile(r'\b(FROM|INTO|UPDATE|TABLE|EXISTS|OPTIMIZE|VACUUM) [`"]?([\w-]+)[`"]?\.[`"]?(\w+)[`"]?')
# Athena's own statements for Iceberg tables, and what Trino has in their place.
IN_TRINO = {
    r"OPTIMIZE (\S+) REWRITE DATA USING BIN_PACK": [r"ALTER TABLE \1 EXECUTE optimize"],
    r"VACUUM (\S+)": [r"ALTER TABLE \1 EXECUTE remove_orphan_files", r"ALTER TABLE \1 EXECUTE expire_snapshots"],
    r"ALTER TABLE (\S+) ADD COLUMNS \((.*)\)": [r"ALTER TABLE \1 ADD COLUMN \2"],
}


class Athena:
    """Serves one database."""

    def __init__(self, database: str, trino: Trino, hive: Hive, glue: Any) -> None:
        self.database, self.trino, self.hive, self.glue = database, trino, hive, glue
        self.statements: list[str] = []
        self.executions: dict[str, Future[Result]] = {}
        self.worker = ThreadPoolExecutor(1)

    def serve(self, request: Request) -> Response:
        operations: dict[str, Callable[[Json], Json]] = {
            "AmazonAthena.StartQueryExecution": self.start,
            "AmazonAthena.GetQueryExecution": self.status,
            "AmazonAthena.GetQueryResults": self.results,
        }
        try:
            status, reply = 200, operations.get(request.headers["X-Amz-Target"], unknown)(json.loads(request.data))
        except ServiceError as error:
            status, reply = 400, error.reply
        return Response(json.dumps(reply), status, content_type="application/x-amz-json-1.1")

    def start(self, request: Json) -> Json:
        statement = request["QueryString"]
        if len(statement.encode()) > MAX_STATEMENT_BYTES:
            raise ServiceError("InvalidRequestException", "the query string is too long")
        self.statements.append(statement)
        execution = str(uuid.uuid4())
        self.executions[execution] = self.worker.submit(self.execute, statement)
        return {"QueryExecutionId": execution}

    def execute(self, statement: str) -> Result:
        name = TABLE_NAME.search(statement)
        if name and (catalog := self.connector(name[2], name[3])):
            return self.query(statement.replace(name[0], f'{name[1]} {catalog}."{name[2]}"."{name[3]}"'))
        if statement.upper().startswith("SELECT"):
            return self.query(statement)
        lines = self.hive.execute(statement)
        self.hive.copy_to(self.glue, self.database)
        return [[line] for line in lines]

    def connector(self, database: str, table: str) -> str | None:
        """Returns Trino's catalog for a table that is not Hive's. Athena, too, goes by Glue's parameters."""
        try:
            parameters = self.glue.get_table(DatabaseName=database, Name=table)["Table"].get("Parameters", {})
        except self.glue.exceptions.EntityNotFoundException:
            return None
        kind = parameters.get("table_type") or parameters.get("spark.sql.sources.provider", "")
        return {"delta": "delta", "iceberg": "iceberg"}.get(kind.lower())

    def query(self, statement: str) -> Result:
        for each in in_trino(statement):
            rows = self.trino.query(each, database=self.database, as_text=True)
        # Athena's first row holds the column names.
        return [list(row) for row in rows[:1]] + [list(row.values()) for row in rows]

    def status(self, request: Json) -> Json:
        execution = self.executions[request["QueryExecutionId"]]
        status: Json = {"State": "SUCCEEDED"}
        if not execution.done():
            status = {"State": "RUNNING"}
        elif error := execution.exception():
            reason = getattr(error, "message", str(error))  # Trino's own words, where it has them.
            detail = {"ErrorCategory": 2, "Retryable": False, "ErrorMessage": reason}
            status = {"State": "FAILED", "StateChangeReason": reason, "AthenaError": detail}
        return {"QueryExecution": {"QueryExecutionId": request["QueryExecutionId"], "Status": status}}

    def results(self, request: Json) -> Json:
        rows = self.executions[request["QueryExecutionId"]].result()
        return {"ResultSet": {"Rows": [{"Data": [{"VarCharValue": str(value)} for value in row]} for row in rows]}}


def in_trino(statement: str) -> list[str]:
    for pattern, templates in IN_TRINO.items():
        if match := re.fullmatch(pattern, statement):
            return [match.expand(template) for template in templates]
    return [statement]


def unknown(_: Json) -> Json:
    raise ServiceError("InvalidRequestException", "this stand-in for Athena lacks the operation")
