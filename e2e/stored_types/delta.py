"""Spells the log of a Delta table of one file, whatever that file holds."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from uuid import NAMESPACE_URL, uuid5

import pyarrow as pa

from stored_types.declared import DELTA, spell

Action = Mapping[str, object]

UNMAPPED: Action = {"minReaderVersion": 1, "minWriterVersion": 2}
MAPPED: Action = {"minReaderVersion": 2, "minWriterVersion": 5}


@dataclass(frozen=True)
class Mapped:
    """Column mapping for a table without structs. Its columns have the ids 1, 2, 3 and so on."""

    mode: str
    physical_names: Mapping[str, str]


def delta_type(arrow: pa.DataType) -> object:
    if pa.types.is_map(arrow):
        key, value = delta_type(arrow.key_type), delta_type(arrow.item_type)
        return {"type": "map", "keyType": key, "valueType": value, "valueContainsNull": True}
    if pa.types.is_list(arrow):
        return {"type": "array", "elementType": delta_type(arrow.value_type), "containsNull": True}
    if pa.types.is_struct(arrow):
        return {"type": "struct", "fields": [delta_field(each, {}) for each in arrow]}
    return spell(arrow, DELTA)


def delta_field(field: pa.Field, annotations: Action) -> Action:
    return {"name": field.name, "type": delta_type(field.type), "nullable": True, "metadata": annotations}


def metadata(name: str, schema: pa.Schema, mapped: Mapped | None = None) -> Action:
    fields, configuration = [delta_field(each, {}) for each in schema], {}
    if mapped:
        configuration = {"delta.columnMapping.mode": mapped.mode, "delta.columnMapping.maxColumnId": "9"}
        for i, each in enumerate(schema):
            physical = mapped.physical_names.get(each.name, each.name)
            annotations = {"delta.columnMapping.id": i + 1, "delta.columnMapping.physicalName": physical}
            fields[i] = delta_field(each, annotations)
    return {
        "metaData": {
            "id": str(uuid5(NAMESPACE_URL, name)),
            "format": {"provider": "parquet", "options": {}},
            "schemaString": json.dumps({"type": "struct", "fields": fields}),
            "partitionColumns": [],
            "configuration": configuration,
        }
    }


def add(path: str, size: int, rows: int) -> Action:
    file = {"path": path, "partitionValues": {}, "size": size, "modificationTime": 0, "dataChange": True}
    return {"add": {**file, "stats": json.dumps({"numRecords": rows})}}


def log(*commits: Sequence[Action]) -> dict[str, bytes]:
    """Returns the commits by their paths in the table."""
    return {
        f"_delta_log/{version:020}.json": "".join(json.dumps(action) + "\n" for action in actions).encode()
        for version, actions in enumerate(commits)
    }
