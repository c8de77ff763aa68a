"""The table and the engine of the benchmark of merged copies.

merged.py write TABLE              writes the small files of a stream
merged.py trino ENDPOINT FOLDER    starts Trino, and answers each line of SQL with a line of JSON
"""

import json
import sys
import time
from pathlib import Path

import pyarrow.parquet as pq
import upkeep
import write_log

from harness import services

FILES, ROWS, PARTITIONS = 10_000, 100, 10


def write(table: Path) -> None:
    rows = upkeep.events(write_log.Files(0, None), 0, FILES * ROWS)
    for n in range(FILES):
        folder = table / f"part={n * PARTITIONS // FILES}"
        folder.mkdir(parents=True, exist_ok=True)
        pq.write_table(rows.slice(n * ROWS, ROWS), folder / f"{n:05}.snappy.parquet")
    upkeep.convert(table)


def answer(endpoint: str, scratch: Path) -> None:
    with services.trino(scratch, endpoint) as engine:
        for sql in sys.stdin:
            started = time.monotonic_ns()
            rows = engine.query(sql)
            print(json.dumps({"wall": time.monotonic_ns() - started, "rows": repr(rows)}), flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write", table]:
            write(Path(table))
        case ["trino", endpoint, folder]:
            answer(endpoint, Path(folder))
        case _:
            sys.exit(__doc__)
