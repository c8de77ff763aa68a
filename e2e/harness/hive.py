"""Hive's own driver and metastore, which Spark carries. Athena's DDL is Hive's."""

import json
from contextlib import suppress
from typing import Any

from pyspark.sql import SparkSession

from harness.glue import Json

# A database under (), its tables under (name,), and their partitions under (name, *values).
Contents = dict[tuple[str, ...], Json]


class Hive:
    def __init__(self, spark: SparkSession) -> None:
        self.jvm: Any = spark._jvm
        self.client = spark._jsparkSession.sharedState().externalCatalog().unwrapped().client()
        self.copied: Contents = {}

    def execute(self, statement: str) -> list[str]:
        # Spark opens the way to Hive's driver only to tests, and the flag changes much else.
        self.jvm.System.setProperty("spark.testing", "true")
        try:
            return str(self.client.runSqlHive(statement).mkString("\n")).splitlines()
        finally:
            self.jvm.System.clearProperty("spark.testing")

    def copy_to(self, glue: Any, database: str) -> None:
        """Makes in Glue the changes that the metastore's database saw since the last call, as Athena would."""
        before, after = self.copied, self.contents(database)
        self.copied = after
        if () in after and () not in before:
            with suppress(glue.exceptions.AlreadyExistsException):  # Created through Glue's API.
                glue.create_database(DatabaseInput={"Name": database})
        for key in sorted(before.keys() - after.keys(), reverse=True):
            if key[1:]:
                with suppress(glue.exceptions.EntityNotFoundException):  # Dropped through Glue's API.
                    glue.delete_partition(DatabaseName=database, TableName=key[0], PartitionValues=key[1:])
            else:
                glue.delete_table(DatabaseName=database, Name=key[0])
        for key, entity in after.items():
            if not key or before.get(key) == entity:
                continue
            if key[1:]:
                glue.create_partition(DatabaseName=database, TableName=key[0], PartitionInput=entity)
            else:
                write = glue.update_table if key in before else glue.create_table
                write(DatabaseName=database, TableInput=entity)

    def contents(self, database: str) -> Contents:
        ql = self.jvm.org.apache.hadoop.hive.ql
        ql.session.SessionState.setCurrentSessionState(self.client.state())  # Each thread needs it set.
        metastore = ql.metadata.Hive.getWithoutRegisterFns(self.client.conf()).getMSC()
        if database not in metastore.getAllDatabases():
            return {}
        found: Contents = {(): {}}
        for name in metastore.getAllTables(database):
            found[(name,)] = table_input(self.decode(metastore.getTable(database, name)))
            for each in map(self.decode, metastore.listPartitions(database, name, -1)):
                found[name, *each["values"]] = {"Values": each["values"], "StorageDescriptor": descriptor(each["sd"])}
        return found

    def decode(self, struct: Any) -> Json:
        thrift = self.jvm.org.apache.thrift
        text = thrift.TSerializer(thrift.protocol.TSimpleJSONProtocol.Factory()).serialize(struct)
        return dict(json.loads(text))


def table_input(table: Json) -> Json:
    return {
        "Name": table["tableName"],
        "TableType": table["tableType"],
        "Parameters": table["parameters"],
        "PartitionKeys": columns(table["partitionKeys"]),
        "StorageDescriptor": descriptor(table["sd"]),
    }


def descriptor(sd: Json) -> Json:
    return {
        "Columns": columns(sd["cols"]),
        "Location": sd["location"],
        "InputFormat": sd["inputFormat"],
        "OutputFormat": sd["outputFormat"],
        "SerdeInfo": {
            "SerializationLibrary": sd["serdeInfo"]["serializationLib"],
            "Parameters": sd["serdeInfo"]["parameters"],
        },
    }


def columns(fields: list[Json]) -> list[Json]:
    return [{key.capitalize(): value for key, value in field.items()} for field in fields]
