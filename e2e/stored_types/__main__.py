"""Measures which stored Parquet types Trino reads right under which declared Delta types.

    python -m stored_types write            Spark, pyarrow, DuckDB, Polars and parquet-java write the sample files
    python -m stored_types read [NAME...]   Trino reads NAME.parquet through both connectors, which gives NAME.tsv

The result has a line for each sample and each declared type that can hold its values. Under any other type no
reader can be right. A type that a scan misreads in a column is not tried in a struct or a list: those cells are "-".
"file fails" says that the other columns of the file cannot be read either.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory

import boto3
import pyarrow as pa
import pyarrow.parquet as pq

from harness import services, spark
from harness.engine import Trino
from harness.tools import CHECKOUT
from stored_types.declared import DECLARED, DELTA, UnfitError, counted, held, spell
from stored_types.probe import Column, Probe
from stored_types.readers import BUCKET, DATABASE, File, Hive, Iceberg, Reader
from stored_types.samples import PLACES, SAMPLES, Sample, column_name, older_spellings, placed_type
from stored_types.writers import stored_type, write_all

FOLDER = CHECKOUT / "internal/table/plain/testdata/stored"
HEADER = ["column", "stored", "declared", *(f"{who} {place}" for who in ("hive", "iceberg") for place in PLACES)]


def right_values(path: Path, declared: pa.DataType) -> Iterator[tuple[Sample, Sequence[object]]]:
    """Yields the samples of a file that the declared type can hold, with their values in that type."""
    file = pq.ParquetFile(path)
    for sample in older_spellings() if path.stem == "parquet_java" else SAMPLES:
        if not any(leaf.path.split(".")[0] == sample.name for leaf in file.schema):
            continue
        if pa.types.is_nested(sample.type):
            if sample.type == declared:
                yield sample, sample.values
            continue
        is_int96 = stored_type(file.metadata, sample) == "INT96"
        counts = None if is_int96 else counted(file.read([sample.name]).column(0), declared)
        with suppress(UnfitError):
            yield sample, counts or [held(value, declared) for value in sample.values]


def measure(trino: Trino, readers: Sequence[Reader], path: Path, declared: pa.DataType) -> list[list[str]]:
    samples, footer = list(right_values(path, declared)), pq.read_metadata(path)
    if not samples:
        return []
    file = File(f"s3://{BUCKET}/{path.name}", path.stat().st_size, footer.num_rows)
    types = {column_name(each, place): placed_type(declared, place) for each, _ in samples for place in each.places}
    lines = [[each.name, stored_type(footer, each), spell(declared, DELTA)] for each, _ in samples]
    for reader in readers:
        table = reader.publish(f"{path.stem}_{DECLARED.index(declared)}", file, pa.schema({"n": pa.int32(), **types}))
        for line, outcomes in zip(lines, read(Probe(trino, table), samples, declared), strict=True):
            line += outcomes
    print(f"{path.name} as {spell(declared, DELTA)}: {len(lines)} columns", file=sys.stderr)
    return lines


def read(probe: Probe, samples: Sequence[tuple[Sample, Sequence[object]]], declared: pa.DataType) -> list[list[str]]:
    if not probe.opens():
        return [["file fails", "-", "-"]] * len(samples)
    placed = [
        [Column(column_name(sample, place), place, declared, values) for place in sample.places]
        for sample, values in samples
    ]
    probe.measure([columns[0] for columns in placed])
    for columns in placed:
        if columns[0].outcome in ("scan fails", "wrong values"):
            del columns[1:]
    probe.measure([column for columns in placed for column in columns[1:]])
    return [[column.outcome for column in columns] + ["-"] * (len(PLACES) - len(columns)) for columns in placed]


def read_all(scratch: Path, paths: Sequence[Path]) -> None:
    with services.emulator(scratch) as endpoint, services.trino(scratch, endpoint) as port:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        os.environ.update(services.aws_environment(endpoint))
        s3, glue = boto3.client("s3"), boto3.client("glue")
        s3.create_bucket(Bucket=BUCKET)
        glue.create_database(DatabaseInput={"Name": DATABASE})
        readers: list[Reader] = [Hive(s3, glue), Iceberg(endpoint)]
        for path in paths:
            s3.put_object(Bucket=BUCKET, Key=path.name, Body=path.read_bytes())
            with ThreadPoolExecutor(6) as pool:
                tables = pool.map(partial(measure, Trino(port), readers, path), DECLARED)
                lines = sorted((line for table in tables for line in table), key=itemgetter(0))
            path.with_suffix(".tsv").write_text("".join("\t".join(line) + "\n" for line in [HEADER, *lines]))


def main(arguments: Sequence[str]) -> None:
    with TemporaryDirectory() as scratch:
        match arguments:
            case ["write"]:
                with spark.session(Path(scratch)) as session:
                    write_all(session, FOLDER)
            case ["read", *names]:
                paths = [FOLDER / f"{name}.parquet" for name in names]
                read_all(Path(scratch), paths or sorted(FOLDER.glob("*.parquet")))
            case _:
                sys.exit(__doc__)


main(sys.argv[1:])
