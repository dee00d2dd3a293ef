//! Spells strings, lists, structs and maps as JSON.

use std::ops::Range;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;

use super::{Cells, Dialect, cells};
use crate::types::Result;

pub(in super::super) fn write_string(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    let mut rest = text;
    while let Some(at) = rest.iter().position(|&byte| matches!(byte, ..b' ' | b'"' | b'\\')) {
        out.extend_from_slice(&rest[..at]);
        match rest[at] {
            b'\n' => out.extend(b"\\n"),
            b'\r' => out.extend(b"\\r"),
            b'\t' => out.extend(b"\\t"),
            control @ ..b' ' => out.extend(format!("\\u{control:04x}").as_bytes()),
            other => out.extend([b'\\', other]),
        }
        rest = &rest[at + 1..];
    }
    out.extend_from_slice(rest);
    out.push(b'"');
}

/// A struct is an object, a list an array, and a map an array of its entries.
pub(super) fn nested(column: &dyn Array) -> Result<Cells<'_>> {
    match *column.data_type() {
        DataType::List(_) => {
            let lists = column.as_list::<i32>();
            let offsets = lists.value_offsets();
            arrays(lists.values(), |row| offsets[row] as usize..offsets[row + 1] as usize)
        }
        DataType::LargeList(_) => {
            let lists = column.as_list::<i64>();
            let offsets = lists.value_offsets();
            arrays(lists.values(), |row| offsets[row] as usize..offsets[row + 1] as usize)
        }
        DataType::FixedSizeList(_, len) => {
            let len = len as usize;
            arrays(column.as_fixed_size_list().values(), move |row| row * len..(row + 1) * len)
        }
        DataType::Map(..) => {
            let maps = column.as_map();
            let offsets = maps.value_offsets();
            arrays(maps.entries(), |row| offsets[row] as usize..offsets[row + 1] as usize)
        }
        _ => {
            let structs = column.as_struct();
            let members = structs.columns().iter().map(|member| cells(member, Dialect::Json));
            let members = members.collect::<Result<Vec<_>>>()?;
            Ok(Box::new(move |row, out| {
                write_joined(*b"{}", 0..members.len(), out, &|at, out| {
                    write_string(structs.fields()[at].name().as_bytes(), out);
                    out.push(b':');
                    members[at](row, out)
                })
            }))
        }
    }
}

fn arrays<'a>(
    items: &'a dyn Array,
    range: impl Fn(usize) -> Range<usize> + 'a,
) -> Result<Cells<'a>> {
    let items = cells(items, Dialect::Json)?;
    Ok(Box::new(move |row, out| write_joined(*b"[]", range(row), out, &items)))
}

fn write_joined(
    [open, close]: [u8; 2],
    range: Range<usize>,
    out: &mut Vec<u8>,
    write: &dyn Fn(usize, &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    out.push(open);
    for at in range.clone() {
        out.extend((at > range.start).then_some(b','));
        write(at, out)?;
    }
    out.push(close);
    Ok(())
}
