"""Writes the samples with each writer, and with each setting that changes how a type is stored."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import UUID

import duckdb
import polars
import pyarrow as pa
import pyarrow.parquet as pq
from py4j.java_gateway import JavaObject
from pyspark.sql import SparkSession

from stored_types.samples import SAMPLES, Sample, column_name, older_spellings, placed_type, placed_value

ROWS = range(4)
# Statistics decide the verdict on these, and each writer has its own way with statistics.
FROM_EVERY_WRITER = ("uint32_small", "uint32_full", "int64_small")


@dataclass
class Writer:
    name: str
    write: Callable[[Sequence[Sample], Path], None]
    samples: Sequence[Sample]


def writers(spark: SparkSession) -> Iterator[Writer]:
    def having(*prefixes: str) -> list[Sample]:
        return [sample for sample in SAMPLES if sample.name.startswith(prefixes)]

    def lacking(*prefixes: str) -> list[Sample]:
        return [sample for sample in SAMPLES if not sample.name.startswith(prefixes)]

    apart = ("nothing", "float16", "decimal_50")  # One such column may keep a reader from opening the file.
    for name in apart:
        yield Writer(f"pyarrow_{name}", with_pyarrow, having(name))
    yield Writer("pyarrow", with_pyarrow, lacking(*apart))
    yield Writer("duckdb", with_duckdb, lacking(*apart))
    yield Writer("polars", with_polars, lacking(*apart, "uuid", "json"))

    in_spark = having("int", "float_", "double", "date", "instant_us", "local_us", "string", "list", "struct", "map")
    in_spark += [sample for sample in having("decimal") if sample.type.precision <= 38]
    yield Writer("spark", partial(with_spark, spark, {}), in_spark)
    yield Writer("spark_legacy_format", partial(with_spark, spark, {"parquet.writeLegacyFormat": "true"}), in_spark)
    julian = {"parquet.datetimeRebaseModeInWrite": "LEGACY", "parquet.int96RebaseModeInWrite": "LEGACY"}
    for name, settings in {
        "int96": {},
        "millis": {"parquet.outputTimestampType": "TIMESTAMP_MILLIS"},
        "pacific": {"parquet.outputTimestampType": "TIMESTAMP_MICROS", "session.timeZone": "America/Los_Angeles"},
    }.items():
        write = partial(with_spark, spark, julian | settings)
        yield Writer(f"spark_julian_{name}", write, having("date", "instant_us", "local_us"))
    yield Writer("parquet_java", partial(with_parquet_java, spark), list(older_spellings()))


def arrow_table(samples: Sequence[Sample]) -> pa.Table:
    columns = {"n": pa.array(ROWS, pa.int32())}
    for sample in samples:
        storage = getattr(sample.type, "storage_type", sample.type)
        values = [value.bytes if isinstance(value, UUID) else value for value in sample.values]
        for place in sample.places:
            stored = pa.array([placed_value(value, place) for value in values], placed_type(storage, place))
            columns[column_name(sample, place)] = stored.cast(placed_type(sample.type, place))
    return pa.table(columns)


def with_pyarrow(samples: Sequence[Sample], path: Path) -> None:
    pq.write_table(arrow_table(samples), path, store_schema=False)


def with_duckdb(samples: Sequence[Sample], path: Path) -> None:
    duckdb.from_arrow(arrow_table(samples)).write_parquet(str(path))


def with_polars(samples: Sequence[Sample], path: Path) -> None:
    polars.DataFrame(arrow_table(samples)).write_parquet(path)


def with_spark(spark: SparkSession, settings: dict[str, str], samples: Sequence[Sample], path: Path) -> None:
    before = {key: spark.conf.get(f"spark.sql.{key}") for key in settings}
    for key, value in settings.items():
        spark.conf.set(f"spark.sql.{key}", value)
    with TemporaryDirectory() as folder:
        with_pyarrow(samples, Path(folder, "in.parquet"))
        spark.read.parquet(f"{folder}/in.parquet").write.parquet(f"{folder}/out")
        [part] = Path(folder, "out").glob("*.parquet")
        path.write_bytes(part.read_bytes())
    for key, old in before.items():
        spark.conf.set(f"spark.sql.{key}", str(old))


def with_parquet_java(spark: SparkSession, samples: Sequence[Sample], path: Path) -> None:
    """Uses the library inside Spark, which takes any schema."""
    assert spark._jvm is not None
    apache = spark._jvm.org.apache
    fields = " ".join(placed_notation(sample, place) for sample in samples for place in sample.places)
    schema = apache.parquet.schema.MessageTypeParser.parseMessageType(f"message m {{ required int32 n; {fields} }}")

    def add(group: JavaObject, name: str, value: object) -> None:
        repeats = group.getType().getType(name).getRepetition().name() == "REPEATED"
        for item in value if repeats and isinstance(value, list) else [value]:
            if item is not None:
                add_one(group, name, item)

    def add_one(group: JavaObject, name: str, value: object) -> None:
        kind = group.getType().getType(name)
        if kind.isPrimitive() and isinstance(value, Decimal):
            digits = unscaled_bytes(value, kind.asPrimitiveType().getTypeLength())
            group.add(name, apache.parquet.io.api.Binary.fromConstantByteArray(digits))
        elif kind.isPrimitive():
            group.add(name, value)
        else:
            inner, names = group.addGroup(name), [each.getName() for each in kind.getFields()]
            parts = value.values() if isinstance(value, dict) else value if isinstance(value, tuple) else [value]
            for inner_name, part in zip(names, parts, strict=True):
                add(inner, inner_name, part)

    path.unlink(missing_ok=True)
    file = apache.parquet.io.LocalOutputFile(spark._jvm.java.io.File(str(path)).toPath())
    writer = apache.parquet.hadoop.example.ExampleParquetWriter.builder(file).withType(schema).build()
    for n in ROWS:
        row = apache.parquet.example.data.simple.SimpleGroup(schema)
        row.add("n", n)
        for sample in samples:
            for place in sample.places:
                add(row, column_name(sample, place), placed_list(sample.values[n], place))
        writer.write(row)
    writer.close()


def placed_list(value: object, place: str) -> object:
    """Wraps an element in the group around it, which is there even if the element is null."""
    return [(value,)] if place == "element" else placed_value(value, place)


def placed_notation(sample: Sample, place: str) -> str:
    field, element = sample.notation.replace("$", "v"), sample.notation.replace("$", "element")
    return {
        "column": sample.notation,
        "field": f"optional group $ {{ {field} }}",
        "element": f"optional group $ (LIST) {{ repeated group list {{ {element} }} }}",
    }[place].replace("$", column_name(sample, place))


def unscaled_bytes(value: Decimal, length: int) -> bytes:
    """Returns the two's complement of a decimal with two digits of fraction. A length of 0 asks for the shortest."""
    unscaled = int(f"{value:.2f}".replace(".", ""))
    return unscaled.to_bytes(length or unscaled.bit_length() // 8 + 1, signed=True)


def write_all(spark: SparkSession, folder: Path) -> None:
    """Writes a file for each writer, with the samples that no writer before it has stored in the same way."""
    seen: set[tuple[str, str, str]] = set()
    for writer in writers(spark):
        path = folder / f"{writer.name}.parquet"
        writer.write(writer.samples, path)
        footer = pq.read_metadata(path)
        forms = [(repr(sample.values), stored_type(footer, sample), calendar(footer)) for sample in writer.samples]
        new = []
        for sample, form in zip(writer.samples, forms, strict=True):
            if form not in seen or sample.name in FROM_EVERY_WRITER:
                new.append(sample)
            seen.add(form)
        writer.write(new, path)


def calendar(footer: pq.FileMetaData) -> str:
    marks = footer.metadata or {}
    return str(marks[b"org.apache.spark.timeZone"]) if b"org.apache.spark.legacyDateTime" in marks else ""


def stored_type(footer: pq.FileMetaData, sample: Sample) -> str:
    """Spells a primitive by its physical and logical types, and a nested type by the paths to its leaves."""
    leaves = [leaf for leaf in footer.schema if leaf.path.split(".")[0] == sample.name]
    if pa.types.is_nested(sample.type):
        return " ".join(leaf.path for leaf in leaves)
    [leaf] = leaves
    physical = f"FIXED({leaf.length})" if leaf.length > 0 else leaf.physical_type
    logical = str(leaf.logical_type).split(", is_from_converted_type")[0].rstrip(")")
    for noise in ("bitWidth=", "precision=", "scale=", "timeUnit=", "seconds", " "):
        logical = logical.replace(noise, "")
    logical = logical.replace("isSigned=true", "signed").replace("isSigned=false", "unsigned")
    logical = logical.replace("isAdjustedToUTC=true", "utc").replace("isAdjustedToUTC=false", "local")
    return str(physical) if logical == "None" else f"{physical} {logical}{')' * ('(' in logical)}"
