"""Publishes one Parquet file under a declared schema, as each format does."""

from dataclasses import dataclass
from typing import Any, Protocol

import pyarrow as pa
from pyiceberg.catalog.glue import GlueCatalog
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record

from stored_types.declared import HIVE, spell

BUCKET = DATABASE = "stored"


@dataclass
class File:
    url: str
    size: int
    rows: int


class Reader(Protocol):
    def publish(self, name: str, file: File, schema: pa.Schema) -> str:
        """Returns the table's name in Trino."""


@dataclass
class Hive:
    s3: Any
    glue: Any

    def publish(self, name: str, file: File, schema: pa.Schema) -> str:
        self.s3.put_object(Bucket=BUCKET, Key=f"hive/{name}/manifest", Body=f"{file.url}\n".encode())
        storage = {
            "Columns": [{"Name": each.name, "Type": spell(each.type, HIVE)} for each in schema],
            "Location": f"s3://{BUCKET}/hive/{name}/",
            "InputFormat": "org.apache.hadoop.hive.ql.io.SymlinkTextInputFormat",
            "OutputFormat": "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat",
            "SerdeInfo": {"SerializationLibrary": "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe"},
        }
        table = {"Name": f"hive_{name}", "TableType": "EXTERNAL_TABLE", "StorageDescriptor": storage}
        self.glue.create_table(DatabaseName=DATABASE, TableInput=table)
        return f"awsdatacatalog.{DATABASE}.hive_{name}"


class Iceberg:
    """The files have no field ids, so a name mapping finds their columns. The manifests have no bounds."""

    def __init__(self, endpoint: str) -> None:
        settings = {"glue.endpoint": endpoint, "s3.endpoint": endpoint, "client.region": "us-east-1"}
        settings |= {"client.access-key-id": "test", "client.secret-access-key": "test"}
        self.catalog = GlueCatalog("glue", None, **settings)

    def publish(self, name: str, file: File, schema: pa.Schema) -> str:
        location = f"s3://{BUCKET}/iceberg/{name}"
        entry = DataFile.from_args(
            content=DataFileContent.DATA,
            file_path=file.url,
            file_format=FileFormat.PARQUET,
            partition=Record(),
            record_count=file.rows,
            file_size_in_bytes=file.size,
        )
        with self.catalog.create_table_transaction((DATABASE, f"iceberg_{name}"), schema, location) as change:
            mapping = change.table_metadata.schema().name_mapping.model_dump_json()
            change.set_properties({"schema.name-mapping.default": mapping})
            with change.update_snapshot().fast_append() as append:
                append.append_data_file(entry)
        return f"iceberg.{DATABASE}.iceberg_{name}"
