//! One dictionary for pieces of text that each have their own.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef, BinaryArray, Int32Array};

use crate::types::pile::{as_bytes, column_bytes};

/// The codes of each piece and their distinct values, none of them null. Gives nothing unless the
/// pieces are mostly dictionaries of text, and `readers` copies of the values are smaller than the rows.
pub(super) fn unite(pieces: &[ArrayRef], readers: usize) -> Option<(Vec<ArrayRef>, BinaryArray)> {
    pieces.iter().find_map(|piece| piece.as_dictionary_opt::<Int32Type>())?;
    let mut lists: Vec<BinaryArray> = Vec::new();
    let (mut list_of_piece, mut previous) = (Vec::new(), None);
    for piece in pieces {
        let values = piece.as_dictionary_opt::<Int32Type>().map_or(piece, |coded| coded.values());
        if !previous.replace(values).is_some_and(|previous| Arc::ptr_eq(previous, values)) {
            lists.push(as_bytes(values)?);
        }
        list_of_piece.push(lists.len() - 1);
    }
    let rows: usize = pieces.iter().map(|piece| piece.len()).sum();
    if lists.iter().map(Array::len).sum::<usize>() > rows / 2 {
        return None;
    }

    let (mut known, mut values) = (foldhash::HashMap::default(), Vec::new());
    let mut new_codes = Vec::new();
    for list in &lists {
        new_codes.push(Vec::from_iter(list.iter().map(|value| {
            *known.entry(value.unwrap_or_default()).or_insert_with_key(|&value| {
                values.push(value);
                values.len() as i32 - 1
            })
        })));
    }
    let bytes: usize = values.iter().map(|value| 4 + value.len()).sum();
    // Most dictionaries pass the first test, which spares a look at every row.
    let is_small = bytes * readers <= 4 * rows
        || bytes * readers <= pieces.iter().map(|piece| column_bytes(piece)).sum();
    if !is_small || values.is_empty() || bytes > i32::MAX as usize {
        return None;
    }
    let keeps_codes =
        Vec::from_iter(new_codes.iter().map(|new| new.iter().zip(0..).all(|(&a, b)| a == b)));
    let codes = pieces.iter().zip(list_of_piece).map(|(piece, list)| {
        let new = &new_codes[list];
        let codes = match piece.as_dictionary_opt::<Int32Type>().map(|it| it.keys()) {
            Some(keys) if keeps_codes[list] && keys.null_count() == 0 => keys.values().clone(),
            Some(keys) => keys
                .values()
                .iter()
                .map(|&old| new.get(old as usize).copied().unwrap_or(0))
                .collect(),
            None => new.clone().into(),
        };
        Arc::new(Int32Array::new(codes, piece.logical_nulls())) as ArrayRef
    });
    Some((codes.collect(), BinaryArray::from_iter_values(values)))
}
