"""The columns that are written and read back. Each has four rows."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, time
from decimal import Decimal
from math import inf
from uuid import UUID

import pyarrow as pa

# A primitive is stored three times: as a column, as a struct's field, and as a list's element.
PLACES = ("column", "field", "element")


@dataclass(frozen=True)
class Sample:
    name: str
    type: pa.DataType
    values: tuple[object, ...]
    # For what only parquet-java can write: the field in Parquet's notation, with $ for its name.
    notation: str = field(default="", kw_only=True)

    @property
    def places(self) -> tuple[str, ...]:
        return PLACES[:1] if pa.types.is_nested(self.type) else PLACES


def column_name(sample: Sample, place: str) -> str:
    return sample.name if place == "column" else f"{sample.name}_{place}"


def placed_type(inner: pa.DataType, place: str) -> pa.DataType:
    return {"column": inner, "field": pa.struct({"v": inner}), "element": pa.list_(inner)}[place]


def placed_value(value: object, place: str) -> object:
    return {"column": value, "field": {"v": value}, "element": [value]}[place]


def nullable(name: str, arrow: pa.DataType, *values: object, notation: str = "") -> Sample:
    return Sample(name, arrow, (*values, None), notation=notation)


def integers() -> Iterator[Sample]:
    for bits in (8, 16, 32, 64):
        signed, unsigned, half = pa.type_for_alias(f"int{bits}"), pa.type_for_alias(f"uint{bits}"), 2 ** (bits - 1)
        yield nullable(f"int{bits}_small", signed, -7, 7, 100)
        yield nullable(f"int{bits}_full", signed, -half, 7, half - 1)
        yield nullable(f"uint{bits}_small", unsigned, 0, 7, 100)
        yield nullable(f"uint{bits}_full", unsigned, 0, half, 2 * half - 1)
    yield nullable("uint32_half", pa.uint32(), 0, 7, 2**31 - 1)
    yield nullable("uint64_half", pa.uint64(), 0, 7, 2**63 - 1)


def floats() -> Iterator[Sample]:
    yield nullable("float16_full", pa.float16(), -inf, 2.0**-24, 65504.0)
    yield nullable("float_small", pa.float32(), -7.0, 7.0, 100.0)
    yield nullable("float_full", pa.float32(), -inf, 2.0**-149, (2 - 2.0**-23) * 2.0**127)
    yield nullable("double_small", pa.float64(), -7.0, 7.0, 100.0)
    yield nullable("double_full", pa.float64(), -inf, 0.1, sys.float_info.max)


def decimals() -> Iterator[Sample]:
    small = (Decimal(7), Decimal(50), Decimal(100))  # Bounds around zero would hold them at any scale.
    for precision, scale in ((5, 2), (9, 0), (12, 2), (18, 0), (25, 2), (38, 0)):
        arrow, most = pa.decimal128(precision, scale), Decimal(f"{'9' * precision}E-{scale}")
        yield nullable(f"decimal_{precision}_{scale}_small", arrow, *small)
        yield nullable(f"decimal_{precision}_{scale}_full", arrow, most.copy_negate(), Decimal(1).scaleb(-scale), most)
    yield nullable("decimal_50_2_small", pa.decimal256(50, 2), *small)


MODERN = (datetime(1900, 1, 1), datetime(1969, 12, 31, 23, 59, 59, 123000), datetime(2262, 1, 2, 3, 4, 5, 678000))
# After the Gregorian reform, but before the zones had their standard offsets.
EARLY = (datetime(1582, 10, 16), datetime(1850, 6, 1, 12), datetime(1899, 12, 30, 1, 2, 3))
ANCIENT = (datetime(1, 1, 3), datetime(1000, 1, 1, 1, 2, 3, 456000), datetime(9999, 12, 31, 23, 59, 59, 999000))


def times() -> Iterator[Sample]:
    yield nullable("date_modern", pa.date32(), date(1582, 10, 15), date(1969, 12, 31), date(9999, 12, 31))
    yield nullable("date_ancient", pa.date32(), date(1, 1, 1), date(1000, 1, 1), date(1582, 10, 4))
    for unit, arrow in (("ms", pa.time32("ms")), ("us", pa.time64("us")), ("ns", pa.time64("ns"))):
        yield nullable(f"time_{unit}", arrow, time(0), time(3, 4, 5, 678000), time(23, 59, 59))
    for unit in ("us", "ms", "ns"):
        yield nullable(f"instant_{unit}_modern", pa.timestamp(unit, "UTC"), *MODERN)
        yield nullable(f"local_{unit}_modern", pa.timestamp(unit), *MODERN)
    for unit in ("us", "ms"):
        yield nullable(f"instant_{unit}_early", pa.timestamp(unit, "UTC"), *EARLY)
        yield nullable(f"instant_{unit}_ancient", pa.timestamp(unit, "UTC"), *ANCIENT)
        yield nullable(f"local_{unit}_ancient", pa.timestamp(unit), *ANCIENT)


def others() -> Iterator[Sample]:
    yield nullable("boolean", pa.bool_(), False, True, True)
    yield nullable("nothing", pa.null(), None, None, None)
    yield nullable("string", pa.string(), "", "seven", "é😀")
    yield nullable("json", pa.json_(), "7", "[]", '{"é":1}')
    yield nullable("binary_text", pa.binary(), b"", b"seven", "é".encode())
    yield nullable("fixed_text", pa.binary(2), b"ab", b"cd", "é".encode())
    yield nullable("uuid", pa.uuid(), UUID(int=7), UUID(int=2**127 + 7), UUID(int=2**128 - 1))
    # A writer that infers types gives a column without values any type.
    yield nullable("int32_empty", pa.int32(), None, None, None)
    yield nullable("double_empty", pa.float64(), None, None, None)
    yield nullable("string_empty", pa.string(), None, None, None)


NUMBERS = pa.list_(pa.int32())
STRUCT = pa.struct({"a": pa.int32()})
STRUCTS = pa.list_(STRUCT)
PAIRS = pa.list_(pa.struct({"a": pa.int32(), "b": pa.int32()}))
LISTS = pa.list_(NUMBERS)
MAP = pa.map_(pa.string(), pa.int32())
NESTED_VALUES: dict[pa.DataType, tuple[object, ...]] = {
    NUMBERS: ([7], [], [1, 2]),
    STRUCT: ({"a": 7}, {"a": None}, {"a": 1}),
    STRUCTS: ([{"a": 7}], [], [{"a": 1}, {"a": 2}]),
    PAIRS: ([{"a": 7, "b": 8}], [], [{"a": 1, "b": 2}, {"a": 3, "b": 4}]),
    LISTS: ([[7]], [], [[1, 2], []]),
    MAP: ([("k", 7)], [], [("a", 1), ("b", 2)]),
}


def nested() -> Iterator[Sample]:
    for name, arrow in (("list", NUMBERS), ("struct", STRUCT), ("structs", STRUCTS), ("lists", LISTS), ("map", MAP)):
        yield nullable(name, arrow, *NESTED_VALUES[arrow])


def spelled(name: str, arrow: pa.DataType, annotation: str, content: str) -> Sample:
    return nullable(name, arrow, *NESTED_VALUES[arrow], notation=f"optional group $ ({annotation}) {{ {content} }}")


def older_spellings() -> Iterator[Sample]:
    """The backward-compatibility rules of Parquet's LogicalTypes.md, and the types of Avro and Thrift writers."""
    a, ab = "{ required int32 a; }", "{ required int32 a; required int32 b; }"
    yield spelled("list_two_levels", NUMBERS, "LIST", "repeated int32 element;")
    yield spelled("list_bag", NUMBERS, "LIST", "repeated group bag { optional int32 array_element; }")
    yield spelled("structs_array", STRUCTS, "LIST", f"repeated group array {a}")
    yield spelled("structs_tuple", STRUCTS, "LIST", f"repeated group $_tuple {a}")
    yield spelled("pairs_two_levels", PAIRS, "LIST", f"repeated group element {ab}")
    yield spelled("lists_two_levels", LISTS, "LIST", "repeated group array (LIST) { repeated int32 array; }")
    yield Sample("list_bare", NUMBERS, (*NESTED_VALUES[NUMBERS], []), notation="repeated int32 $;")
    yield Sample("structs_bare", STRUCTS, (*NESTED_VALUES[STRUCTS], []), notation=f"repeated group $ {a}")
    yield Sample("pairs_bare", PAIRS, (*NESTED_VALUES[PAIRS], []), notation=f"repeated group $ {ab}")

    entry = "{ required binary key (STRING); optional int32 value; }"
    yield spelled("map_marked_inside", MAP, "MAP", f"repeated group map (MAP_KEY_VALUE) {entry}")
    yield spelled("map_marked_outside", MAP, "MAP_KEY_VALUE", f"repeated group map {entry}")
    yield spelled("map_named", MAP, "MAP", "repeated group map { required binary str (STRING); required int32 num; }")

    yield nullable("enum", pa.string(), "A", "B", "É", notation="optional binary $ (ENUM);")
    for sample in decimals():
        if (sample.type.precision, sample.type.scale) in ((5, 2), (25, 2)):
            notation = f"optional binary $ (DECIMAL({sample.type.precision},2));"
            yield Sample(sample.name, sample.type, sample.values, notation=notation)
        if sample.name == "decimal_12_2_small":  # Some writers give every decimal 16 bytes.
            notation = "optional fixed_len_byte_array(16) $ (DECIMAL(12,2));"
            yield Sample("decimal_padded", sample.type, sample.values, notation=notation)


SAMPLES = [*integers(), *floats(), *decimals(), *times(), *others(), *nested()]
