//! What the statistics of a row group say of a column. A bound that may be wrong is left out.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, Float64Array};
use arrow_schema::DataType;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::{ColumnOrder, SortOrder, Type};
use parquet::file::metadata::RowGroupMetaData;

use super::footer::Footer;
use crate::io::rows::Bounds;
use crate::io::rows::conform::{Columns, conform};
use crate::types::plain;

pub(super) fn bounds(
    footer: &Footer,
    columns: &Columns,
    group: &RowGroupMetaData,
    root: usize,
) -> Bounds {
    let leaves = footer.leaves(root);
    if leaves.len() != 1 || columns.stored[root].data_type().is_nested() {
        return Bounds { range: None, may_have_nulls: true, may_have_values: true };
    }
    let chunk = group.column(leaves.start);
    let nulls = match chunk.column_descr().max_def_level() {
        0 => Some(0),
        _ => chunk.statistics().and_then(|statistics| statistics.null_count_opt()),
    };
    Bounds {
        range: range(footer, columns, group, root, leaves.start),
        may_have_nulls: nulls != Some(0),
        may_have_values: nulls != Some(group.num_rows() as u64),
    }
}

fn range(
    footer: &Footer,
    columns: &Columns,
    group: &RowGroupMetaData,
    root: usize,
    leaf: usize,
) -> Option<ArrayRef> {
    let (file, chunk) = (footer.metadata.file_metadata(), group.column(leaf));
    // Before files named their order, writers compared everything as signed, bytes too.
    let is_signed_number = chunk.column_descr().sort_order() == SortOrder::SIGNED
        && matches!(chunk.column_type(), Type::INT32 | Type::INT64);
    let is_float = matches!(chunk.column_type(), Type::FLOAT | Type::DOUBLE);
    let is_ordered = match file.column_order(leaf) {
        ColumnOrder::UNKNOWN => false,
        _ if is_signed_number || is_float => true,
        _ if chunk.statistics()?.is_min_max_deprecated() => false,
        ColumnOrder::TYPE_DEFINED_ORDER(SortOrder::SIGNED | SortOrder::UNSIGNED) => true,
        _ => false,
    };
    if !is_ordered || chunk.column_type() == Type::INT96 {
        return None;
    }
    let converter =
        StatisticsConverter::from_column_index(leaf, &columns.stored[root], file.schema_descr())
            .ok()?;
    // A bound that was cut short still holds. If the cut split a character, it comes as null.
    let (min, max) =
        (converter.row_group_mins([group]).ok()?, converter.row_group_maxes([group]).ok()?);
    let both = arrow_select::concat::concat(&[&min, &max]).ok()?;
    let data_type = columns.schema.field(root).data_type();
    let mut both = plain(&conform(both, data_type).ok()?).ok()?;
    if both.logical_null_count() > 0 {
        return None;
    }
    if data_type.is_floating() {
        let wide = conform(both, &DataType::Float64).ok()?;
        let &[min, max] = &wide.as_primitive::<Float64Type>().values()[..] else { return None };
        // Either zero may stand for both. A NaN has spoilt the other bound too.
        let zeros = vec![if min == 0.0 { -0.0 } else { min }, if max == 0.0 { 0.0 } else { max }];
        let widened = (min <= max).then(|| Arc::new(Float64Array::from(zeros)))?;
        both = conform(widened, data_type).ok()?;
    }
    Some(both)
}
