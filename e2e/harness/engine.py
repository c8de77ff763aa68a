"""Queries Trino, and puts rows from any engine into one comparable form."""

import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import trino
from trino.exceptions import TrinoQueryError
from trino.types import NamedRowTuple

Row = dict[str, Any]

# A worker that is active may take this long to announce its catalogs, and only a query of a table shows that.
CATALOG_SECONDS = 30


class Trino:
    def __init__(self, port: int, version: int) -> None:
        self.port, self.version = port, version

    def query(self, sql: str, *, database: str | None = None, as_text: bool = False) -> list[Row]:
        """With as_text, values stay as they were sent: Python has no year 0, for one."""
        deadline = time.monotonic() + CATALOG_SECONDS
        while True:
            try:
                return self.query_once(sql, database, as_text=as_text)
            except TrinoQueryError as error:
                if error.error_name != "NO_NODES_AVAILABLE" or time.monotonic() > deadline:
                    raise
            time.sleep(0.5)

    def query_once(self, sql: str, database: str | None, *, as_text: bool) -> list[Row]:
        with trino.dbapi.connect(  # type: ignore[no-untyped-call]
            host="127.0.0.1",
            port=self.port,
            user="e2e",
            catalog="awsdatacatalog",
            schema=database,
            timezone="UTC",
            legacy_primitive_types=as_text,
        ) as connection:
            cursor = connection.cursor()
            rows = cursor.execute(sql).fetchall()
            return [dict(zip((column.name for column in cursor.description), row, strict=True)) for row in rows]


class Agreeing(Trino):
    """Asks several Trinos at once. All must give the same rows, or all must fail, with the first one's error."""

    def __init__(self, engines: Sequence[Trino]) -> None:
        super().__init__(engines[0].port, engines[0].version)
        self.engines = engines

    def query(self, sql: str, *, database: str | None = None, as_text: bool = False) -> list[Row]:
        with ThreadPoolExecutor() as pool:
            answers = {
                each.version: pool.submit(each.query, sql, database=database, as_text=as_text) for each in self.engines
            }
        errors = {version: answer.exception() for version, answer in answers.items()}
        assert all(errors.values()) or not any(errors.values()), f"{sql}: {errors}"
        rows = answers[self.version].result()
        for version, answer in answers.items():
            assert comparable(answer.result()) == comparable(rows), f"Trino {version} differs on {sql}"
        return rows


def comparable(rows: Iterable[Mapping[str, object]]) -> list[Row]:
    """Sets aside what may differ: the order of rows and columns, the case of column names, and zone labels."""
    return sorted(({name.lower(): plain(row[name]) for name in sorted(row, key=str.lower)} for row in rows), key=repr)


def plain(value: object) -> object:
    match value:
        case NamedRowTuple():
            return plain(dict(zip(value._names, value, strict=True)))
        case dict():
            return {key: plain(value[key]) for key in sorted(value)}
        case list():
            return [plain(item) for item in value]
        case datetime() if value.tzinfo:
            return value.astimezone(UTC).replace(tzinfo=None)
        case bytearray():
            return bytes(value)
        case Decimal() | float():
            return repr(value)  # As numbers, 7 would equal 7.00 and 7.0, and NaN would equal nothing.
    return value
