"""Arrow's view types, in which Polars holds text. Most of Arrow's own functions cannot take them."""

import pyarrow as pa


def without_views[Rows: (pa.Table, pa.RecordBatch)](rows: Rows) -> Rows:
    schema = pa.schema(map(_plain_field, rows.schema), rows.schema.metadata)
    return rows if schema == rows.schema else rows.cast(schema)


def _plain_field(field: pa.Field) -> pa.Field:
    return field.with_type(_plain(field.type))


def _plain(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_binary_view(kind):
        return pa.large_binary()
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _plain(kind.value_type), kind.ordered)
    if pa.types.is_struct(kind):
        return pa.struct(map(_plain_field, kind))
    if pa.types.is_map(kind):
        return pa.map_(_plain_field(kind.key_field), _plain_field(kind.item_field), kind.keys_sorted)
    if pa.types.is_large_list(kind):
        return pa.large_list(_plain_field(kind.value_field))
    if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(_plain_field(kind.value_field), getattr(kind, "list_size", -1))
    return kind
