"""Finds out which columns of a table Trino reads right, in few queries."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
from trino.exceptions import TrinoDataError, TrinoQueryError

from harness.engine import Trino, plain
from stored_types.declared import literal, single
from stored_types.samples import placed_value

RIGHT = "right"


@dataclass
class Column:
    name: str
    place: str
    declared: pa.DataType
    values: Sequence[object]
    outcome: str = RIGHT

    def condition(self, n: int) -> str:
        value, path = self.values[n], f'"{self.name}"' + (".v" if self.place == "field" else "")
        return f"{path} IS NULL" if value is None else f"{path} = {literal(value, self.declared)}"

    def is_read(self, rows: Sequence[object]) -> bool:
        values = self.values
        if pa.types.is_map(self.declared):
            values = [dict(value) if isinstance(value, list) else value for value in values]
        expected = [placed_value(value, self.place) for value in values]
        got = [as_singles(row) if self.declared == pa.float32() else row for row in rows]
        return plain(got) == plain(expected)


def as_singles(value: object) -> object:
    """Trino sends the shortest digits of a 32-bit number, which Python takes for a 64-bit one."""
    if isinstance(value, float):
        return single(value)
    if isinstance(value, tuple):
        return {"v": as_singles(value[0])}
    return [as_singles(item) for item in value] if isinstance(value, list) else value


@dataclass
class Probe:
    trino: Trino
    table: str

    def opens(self) -> bool:
        """Tells whether the one column that has an ordinary type can be read."""
        try:
            return len(self.trino.query(f"SELECT n FROM {self.table}")) > 0
        except TrinoQueryError as error:
            if str(error.error_name).endswith("CANNOT_OPEN_SPLIT"):
                return False
            raise

    def measure(self, columns: Sequence[Column]) -> None:
        """Sets each outcome. A filter asks for each value in turn, and so consults statistics and dictionaries."""
        self.narrow(columns, self.scan, "scan fails")
        flat = [each for each in columns if each.place != "element" and not pa.types.is_nested(each.declared)]
        for n in range(4):
            self.narrow(flat, partial(self.filter, n=n), "filter fails")

    def narrow(self, columns: Sequence[Column], ask: Callable[[Sequence[Column]], bool], failure: str) -> None:
        """Asks about all columns that are right so far at once, and about fewer where that gives no answer."""
        columns = [each for each in columns if each.outcome == RIGHT]
        while columns:
            try:
                if ask(columns):
                    return
                break
            except TrinoQueryError as error:
                if error.error_type == "USER_ERROR" and error.error_name != "NOT_SUPPORTED":
                    raise  # The fault is in the query.
                if len(columns) == 1:
                    columns[0].outcome = failure
                    return
                named = [each for each in columns if re.search(rf"\[{each.name}[\],]", error.message)]
                if len(named) != 1:
                    break
                named[0].outcome = failure
                columns.remove(named[0])
        for each in columns:
            self.narrow([each], ask, failure)

    def scan(self, columns: Sequence[Column]) -> bool:
        names = ", ".join(f'"{each.name}"' for each in columns)
        try:
            rows = self.trino.query(f"SELECT {names} FROM {self.table}")
        except TrinoDataError:  # A date beyond Python's, which no sample has.
            if len(columns) > 1:
                return False
            rows = []
        for each in columns:
            if not each.is_read([row[each.name] for row in rows]):
                each.outcome = "wrong values"
        return True

    def filter(self, columns: Sequence[Column], n: int) -> bool:
        conditions = " AND ".join(each.condition(n) for each in columns)
        found = {"n": n} in self.trino.query(f"SELECT n FROM {self.table} WHERE {conditions}")
        if not found and len(columns) == 1:
            columns[0].outcome = "filter loses rows"
        return found or len(columns) == 1
