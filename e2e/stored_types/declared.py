"""The types that a table can declare, and the right value of a sample under each."""

import struct
from datetime import date, datetime, time, timedelta
from decimal import Context, Decimal
from fractions import Fraction
from math import isinf
from uuid import UUID

import pyarrow as pa

from stored_types.samples import NESTED_VALUES

# By their names in Delta and in Hive. Both catalogs have one type for timestamp and timestamp_ntz.
PRIMITIVES: dict[pa.DataType, tuple[str, str]] = {
    pa.bool_(): ("boolean", "boolean"),
    pa.int8(): ("byte", "tinyint"),
    pa.int16(): ("short", "smallint"),
    pa.int32(): ("integer", "int"),
    pa.int64(): ("long", "bigint"),
    pa.float32(): ("float", "float"),
    pa.float64(): ("double", "double"),
    **{
        pa.decimal128(precision, scale): (f"decimal({precision},{scale})",) * 2
        for precision, scale in ((5, 2), (9, 0), (12, 2), (18, 0), (20, 0), (25, 2), (38, 0))
    },
    pa.string(): ("string", "string"),
    pa.binary(): ("binary", "binary"),
    pa.date32(): ("date", "date"),
    pa.timestamp("us"): ("timestamp", "timestamp"),
}
DECLARED = [*PRIMITIVES, *NESTED_VALUES]
DELTA, HIVE = 0, 1
EPOCH = datetime(1970, 1, 1)
WIDE = Context(prec=100)


def spell(declared: pa.DataType, dialect: int) -> str:
    if pa.types.is_map(declared):
        return f"map<{spell(declared.key_type, dialect)},{spell(declared.item_type, dialect)}>"
    if pa.types.is_list(declared):
        return f"array<{spell(declared.value_type, dialect)}>"
    if pa.types.is_struct(declared):
        return f"struct<{','.join(f'{each.name}:{spell(each.type, dialect)}' for each in declared)}>"
    return PRIMITIVES[declared][dialect]


class UnfitError(Exception):
    """The declared type has no value that equals the stored one, so no reader can be right."""


def held(value: object, declared: pa.DataType) -> object:
    """Returns the value of the declared type that equals a stored one."""
    match value:
        case None:
            return None
        case bool() if declared == pa.bool_():
            return value
        case int() | float() | Decimal() if not isinstance(value, bool):
            return held_number(value, declared)
        case datetime() if pa.types.is_timestamp(declared):
            return value
        case date() if not isinstance(value, datetime) and pa.types.is_temporal(declared):
            return value if declared == pa.date32() else datetime.combine(value, time())
        case UUID() if declared in (pa.string(), pa.binary()):
            return str(value) if declared == pa.string() else value.bytes
        case str() | bytes() if declared in (pa.string(), pa.binary()):
            raw = value.encode() if isinstance(value, str) else value
            return raw.decode() if declared == pa.string() else raw
    raise UnfitError


def held_number(value: float | Decimal, declared: pa.DataType) -> object:
    number: int | float | Decimal
    if pa.types.is_floating(declared):
        number = single(float(value)) if declared == pa.float32() else float(value)
        fits = number == value
    elif isinstance(value, float) and isinf(value):
        raise UnfitError
    elif pa.types.is_integer(declared):
        number = int(value)
        fits = number == value and -(2 ** (declared.bit_width - 1)) <= number < 2 ** (declared.bit_width - 1)
    elif pa.types.is_decimal(declared):
        unscaled = Fraction(value) * 10**declared.scale
        fits = unscaled.denominator == 1 and abs(unscaled) < 10**declared.precision
        number = Decimal(unscaled.numerator).scaleb(-declared.scale, WIDE)
    else:
        raise UnfitError
    if not fits:
        raise UnfitError
    return number


def single(value: float) -> float:
    """Rounds to 32 bits."""
    try:
        return float(struct.unpack("<f", struct.pack("<f", value))[0])
    except OverflowError:
        raise UnfitError from None


def counted(stored: pa.ChunkedArray, declared: pa.DataType) -> list[object] | None:
    """Returns the values where one side counts time and the other is the bare integer of the same width.

    Delta has no type for a time of day or for nanoseconds, so tables declare those as integers.
    """
    if pa.types.is_temporal(stored.type) and declared in (pa.int32(), pa.int64()):
        same_width = stored.type.bit_width == declared.bit_width
        return list(stored.cast(declared).to_pylist()) if same_width else None
    if (stored.type, declared) == (pa.int32(), pa.date32()):
        days = stored.to_pylist()
        if all(abs(each or 0) < 700_000 for each in days):  # Python's dates go no further.
            return [None if each is None else EPOCH.date() + timedelta(each) for each in days]
    return None


def literal(value: object, declared: pa.DataType) -> str:
    """Spells a value in Trino's SQL, in the very type of its column, so that the filter reaches the file."""
    if isinstance(value, bytes):
        return f"X'{value.hex()}'"
    if isinstance(value, str):
        return f"'{value}'"
    text = f"{value:f}" if isinstance(value, Decimal) else str(value).replace("inf", "Infinity")
    name = spell(declared, HIVE)
    return f"CAST('{text}' AS {({'float': 'real', 'timestamp': 'timestamp(6)'}).get(name, name)})"
