"""Reader for Apache Parquet files."""

from pathlib import Path
from typing import Any

import numpy as np

from neurosim.core.errors import UserError
from neurosim.core.formatting import format_list, quote_text
from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.data.dataset import Role
from neurosim.data.limits import check_size
from neurosim.data.reading.cells import RawColumn, as_cell
from neurosim.data.reading.raw_table import RawTable
from neurosim.data.table import ColumnType

_BATCH_CELL_COUNT = 500_000


def is_parquet(head: bytes) -> bool:
    # The first page header follows the magic number, so a CSV column called PAR1 does not match.
    return head.startswith(b"PAR1\x15")


def _convert_array(array: Any, to_utc: bool) -> RawColumn:
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_timestamp(array.type) or pa.types.is_date(array.type):
        if getattr(array.type, "tz", None) and not to_utc:
            array = pc.local_timestamp(array)
        timestamps = array.to_numpy(zero_copy_only=False).astype("datetime64[us]")
        seconds = (timestamps - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        return RawColumn(seconds, np.broadcast_to(np.int32(-1), seconds.shape), are_dates=True)
    if pa.types.is_float32(array.type) or pa.types.is_decimal(array.type):
        array = array.cast(pa.string()).cast(pa.float64())  # 0.1 stays 0.1, and not 0.10000000149
    if pa.types.is_floating(array.type) or pa.types.is_integer(array.type):
        numbers = array.to_numpy(zero_copy_only=False).astype(float)
        if pa.types.is_floating(array.type) or not (np.abs(numbers) >= 1e15).any():
            return RawColumn.from_numbers(numbers)
    if pa.types.is_duration(array.type) or pa.types.is_time64(array.type):
        array = array.cast(pa.duration("us") if pa.types.is_duration(array.type) else pa.time64("us"), False)
    if pa.types.is_null(array.type):
        return RawColumn.from_numbers(np.full(len(array), np.nan))
    encoded = array.dictionary_encode(null_encoding="encode")
    return RawColumn.from_codes(
        list(map(as_cell, encoded.dictionary.to_pylist())), encoded.indices.to_numpy()
    )


def _read_batches(parquet_file: Any, to_utc: bool) -> ProgressGenerator[RawTable]:
    import pyarrow as pa

    schema, row_count = parquet_file.schema_arrow, parquet_file.metadata.num_rows
    check_size(row_count, len(schema))
    is_scalar = [
        not (pa.types.is_nested(field.type) or "binary" in str(field.type) or "extension" in str(field.type))
        for field in schema
    ]
    indices = np.flatnonzero(is_scalar).tolist()
    raw_table = RawTable(
        [schema.names[index] for index in indices], expected_row_count=row_count, has_only_data_rows=True
    )
    if not indices:
        raise UserError("This Parquet file has no column of numbers, dates or text.")
    if skipped := [quote_text(name) for name, keep in zip(schema.names, is_scalar, strict=True) if not keep]:
        raw_table.notes.append(f"Skipped columns of lists, records or binary data: {format_list(skipped)}.")
    raw_table.roles = {
        index: Role.ID for index, name in enumerate(raw_table.names) if name.startswith("__index_level_")
    }
    for batch in parquet_file.iter_batches(1 + _BATCH_CELL_COUNT // len(schema)):
        arrays = [batch.column(index) for index in indices]
        for index, array in enumerate(arrays):
            if pa.types.is_dictionary(array.type) and array.type.ordered:
                raw_table.column_types[index] = ColumnType.CATEGORY
                labels = (*raw_table.label_orders.get(index, ()), *map(str, array.dictionary.to_pylist()))
                raw_table.label_orders[index] = tuple(dict.fromkeys(labels))
        raw_table.add_columns([_convert_array(array, to_utc) for array in arrays])
        yield Progress("Reading rows", raw_table.row_count / row_count)
    return raw_table


def read_parquet_table(path: Path, to_utc: bool) -> ProgressGenerator[RawTable]:
    """Read `path`. Timestamps are in UTC if `to_utc` is true, and otherwise in their declared time zone."""
    import pyarrow as pa
    import pyarrow.parquet

    try:
        with path.open("rb") as file:
            return (yield from _read_batches(pa.parquet.ParquetFile(file), to_utc))
    except (pa.ArrowException, OverflowError) as error:
        raise UserError(f"Could not read the Parquet file {path.name}: {error}") from error
