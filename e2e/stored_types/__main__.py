"""Measures which stored Parquet types Trino reads right under which declared Delta types.

    python -m stored_types write            Spark, pyarrow, DuckDB, Polars and parquet-java write the sample files
    python -m stored_types read [NAME...]   Trino reads NAME.parquet through both connectors, which gives NAME.tsv
    python -m stored_types tables           writes the tables of tables.py, whose files disagree with their logs

The result has a line for each sample and each declared type that can hold its values. Under any other type no
reader can be right. A type that a scan misreads in a column is not tried in a struct or a list: those cells are "-".
"file fails" says that the other columns of the file cannot be read either.
"""

import os
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import services, spark
from harness.engine import Trino
from stored_types import readers, record, tables
from stored_types.declared import DECLARED
from stored_types.probe import Probe
from stored_types.writers import write_all


def read_table(
    trino: Trino, engines: Sequence[readers.Reader], file: readers.File, name: str, pairs: Sequence[record.Pair]
) -> list[list[str]]:
    lines = [list(pair.key) for pair in pairs]
    for reader in engines:
        probe = Probe(trino, reader.publish(name, file, record.schema_of(pairs)))
        for line, outcomes in zip(lines, record.measure(probe, pairs), strict=True):
            line += outcomes
    print(f"{file.url} as {lines[0][2]}: {len(lines)} columns", file=sys.stderr)
    return lines


def read_file(trino: Trino, engines: Sequence[readers.Reader], path: Path) -> None:
    by_type: dict[str, list[record.Pair]] = {}
    for pair in sorted(record.pairs(path), key=lambda pair: DECLARED.index(pair.declared)):
        by_type.setdefault(f"{path.stem}_{DECLARED.index(pair.declared)}", []).append(pair)
    read = partial(read_table, trino, engines, readers.upload(path.name, path.read_bytes()))
    with ThreadPoolExecutor(6) as pool:
        lines = [line for table in pool.map(read, by_type, by_type.values()) for line in table]
    record.save(path, sorted(lines, key=itemgetter(0)))


def read_all(scratch: Path, paths: Sequence[Path]) -> None:
    with services.emulator(scratch) as endpoint, services.trino(scratch, endpoint) as port:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        os.environ.update(services.aws_environment(endpoint))
        engines = readers.start(Trino(port), endpoint)
        for path in paths:
            read_file(Trino(port), engines, path)


def main(arguments: Sequence[str]) -> None:
    with TemporaryDirectory() as scratch:
        match arguments:
            case ["write"]:
                with spark.session(Path(scratch)) as session:
                    write_all(session, record.FOLDER)
            case ["read", *names]:
                paths = [record.FOLDER / f"{name}.parquet" for name in names]
                read_all(Path(scratch), paths or sorted(record.FOLDER.glob("*.parquet")))
            case ["tables"]:
                tables.write_all()
            case _:
                sys.exit(__doc__)


main(sys.argv[1:])
