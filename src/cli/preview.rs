//! A result as text: a scalar in full, and of a large array only its corners and of a long table only
//! its start, so that only they are computed.

use super::failure::{Result, fail};
use super::table::{Kind, cells};
use super::value::{Brackets, Value};
use super::{number, printable};
use crate::array::{DynArray, DynData, Index};
use crate::frame::{LazyFrame, SHOWN_ROWS, Table};
use crate::types::{DType, Number, Tuple, volume};

/// The most elements that are shown whole, and how many are shown at each end of a cut axis: both
/// are NumPy's.
const WHOLE: usize = 1000;
const EDGE: usize = 3;
/// How many of the last axes show both their ends. The others show one position, so that at most
/// `(2 * EDGE)^3` elements are shown at any rank.
const ENDED_AXES: usize = 3;
/// In characters.
const LINE_WIDTH: usize = 100;

/// One part a member of the result.
pub(super) struct Preview(Vec<Part>);

enum Part {
    Text(String),
    Array(Box<Corners>),
    Scalar(LazyFrame),
    /// One row more than prints whole.
    Table(LazyFrame),
}

struct Corners {
    array: DynArray,
    shape: Vec<usize>,
    dtype: DType,
    axes: Vec<Shown>,
    /// In row-major order of the runs of `axes`.
    pieces: Vec<DynArray>,
}

/// The positions shown along one axis: runs of `length`, and `...` after the first if any are cut.
struct Shown {
    starts: Vec<usize>,
    length: usize,
    is_cut: bool,
}

impl Preview {
    pub(super) fn of(result: &Value) -> Result<Self> {
        let is_integer = |member: &Value| matches!(member, Value::Number(Number::Int(_)));
        let members = match result {
            Value::Sequence(list) if result.has_arrays() => &list.items,
            // A shape reads best as the tuple that it is.
            _ if result.members().iter().all(is_integer) => std::slice::from_ref(result),
            _ => result.members(),
        };
        let part = |member: &Value| match member {
            Value::Array(array) => Corners::of(&array.lazy).map(|it| Part::Array(it.into())),
            Value::Frame(frame) => Ok(match (frame.borrow().kind, frame.borrow().delivered()?) {
                (Kind::Scalar, scalar) => Part::Scalar(scalar),
                (_, table) => Part::Table(table.head(SHOWN_ROWS + 1)),
            }),
            Value::Text(text) => Ok(Part::Text(printable(text))),
            plain => plain_text(plain).map(Part::Text),
        };
        members.iter().map(part).collect::<Result<_>>().map(Self)
    }

    /// What must be computed.
    pub(super) fn pieces(&self) -> Vec<(&[DynArray], &[LazyFrame])> {
        let pieces = self.0.iter().map(|part| match part {
            Part::Text(_) => (&[][..], &[][..]),
            Part::Array(corners) => (&corners.pieces[..], &[][..]),
            Part::Scalar(table) | Part::Table(table) => (&[][..], std::slice::from_ref(table)),
        });
        pieces.collect()
    }

    /// `data` is the value of [`pieces`](Self::pieces).
    pub(super) fn text(&self, data: &[(Vec<DynData>, Vec<Table>)]) -> Result<String> {
        let mut all = String::new();
        for (part, (arrays, tables)) in self.0.iter().zip(data) {
            match part {
                Part::Text(text) => all += text,
                Part::Array(corners) => all += &corners.text(arrays),
                Part::Scalar(_) => all += &cells::text(&tables[0])?,
                Part::Table(_) => tables[0].show(true, &mut all).or_else(fail)?,
            }
            all.push('\n');
        }
        Ok(all)
    }
}

fn plain_text(value: &Value) -> Result<String> {
    Ok(match value {
        Value::None => "None".into(),
        Value::Ellipsis => "Ellipsis".into(),
        Value::Number(number) => number::text(*number),
        Value::Text(text) => format!("'{}'", printable(text)),
        Value::DType(dtype) => dtype.to_string(),
        Value::Sequence(sequence) => {
            let items = sequence.items.iter().map(plain_text).collect::<Result<Vec<_>>>()?;
            match sequence.kind {
                Brackets::Tuple => Tuple(&items).to_string(),
                Brackets::List => format!("[{}]", items.join(", ")),
            }
        }
        Value::Dict(_) => {
            let entry = |(key, value)| Ok(format!("{}: {}", plain_text(key)?, plain_text(value)?));
            let entries = value.entries()?.into_iter().map(entry).collect::<Result<Vec<_>>>()?;
            format!("{{{}}}", entries.join(", "))
        }
        _ if let Some(dataset) = value.as_dataset() => {
            let line = |name| printable(&format!("{name}: {}", dataset.get(name)));
            Vec::from_iter(dataset.names().map(line)).join("\n")
        }
        Value::Array(_) | Value::Frame(_) => {
            return fail("the arrays and tables of a result must not be in nested tuples");
        }
        Value::Function(callee) => {
            return fail(format_args!("the result is a function; call it: {}()", callee.name));
        }
        other => return other.mismatch("a result"),
    })
}

impl Corners {
    fn of(array: &DynArray) -> Result<Self> {
        let shape = array.shape()?;
        let shown = |(axis, &length): (usize, &usize)| {
            let (starts, run) = match length {
                _ if volume(shape) <= WHOLE => (vec![0], length),
                _ if axis + ENDED_AXES < shape.len() => (vec![0], 1),
                _ if length <= 2 * EDGE => (vec![0], length),
                _ => (vec![0, length - EDGE], EDGE),
            };
            Shown { starts, length: run, is_cut: run < length }
        };
        let axes: Vec<_> = shape.iter().enumerate().map(shown).collect();
        let mut corners = vec![Vec::new()];
        for Shown { starts, length, .. } in &axes {
            let run = |&start: &usize| Index::from(start as isize..(start + length) as isize);
            let extended = corners.iter().flat_map(|corner| {
                starts.iter().map(move |start| [&corner[..], &[run(start)]].concat())
            });
            corners = extended.collect();
        }
        let pieces = corners.iter().map(|corner| array.index(corner)).collect();
        Ok(Self {
            array: array.clone(),
            shape: shape.to_vec(),
            dtype: array.dtype()?,
            axes,
            pieces,
        })
    }

    fn text(&self, data: &[DynData]) -> String {
        if self.shape.is_empty() {
            return self.cell(data, 0);
        }
        let mut text = String::from("[]");
        if volume(&self.shape) > 0 {
            let count = self.axes.iter().map(Shown::count).product();
            let cells: Vec<_> = (0..count).map(|position| self.cell(data, position)).collect();
            let width = cells.iter().map(String::len).max().unwrap_or(0);
            text = self.block(0, &cells, width);
        }
        format!("{text}\nshape {}, {}", Tuple(&self.shape), self.dtype)
    }

    /// The element at a row-major position among those shown.
    fn cell(&self, data: &[DynData], mut position: usize) -> String {
        let (mut piece, mut pieces_after, mut index) = (0, 1, vec![0; self.axes.len()]);
        for (shown, within) in self.axes.iter().zip(&mut index).rev() {
            *within = position % shown.length;
            piece += position % shown.count() / shown.length * pieces_after;
            pieces_after *= shown.starts.len();
            position /= shown.count();
        }
        match data[piece].get(&index) {
            Some(count) if let Some(date) = self.array.date_of(count) => date,
            Some(Number::Float(float)) if self.dtype == DType::F32 => {
                number::float_text(float as f32)
            }
            Some(Number::Complex(z)) if self.dtype == DType::C64 => {
                number::complex_text(z.re as f32, z.im as f32)
            }
            Some(Number::Complex(z)) => number::complex_text(z.re, z.im),
            number => number.map(number::text).unwrap_or_default(),
        }
    }

    /// Lays out `cells`, which span the axes from `axis` on, as NumPy does.
    fn block(&self, axis: usize, cells: &[String], width: usize) -> String {
        let Some(shown) = self.axes.get(axis) else { return format!("{:>width$}", cells[0]) };
        let inner = cells.chunks(cells.len() / shown.count());
        let mut items: Vec<_> = inner.map(|cells| self.block(axis + 1, cells, width)).collect();
        if shown.is_cut {
            items.insert(shown.length, "...".into());
        }
        let axes_left = self.axes.len() - axis - 1;
        let a_line = if axes_left > 0 { 1 } else { LINE_WIDTH.saturating_sub(axis) / (width + 1) };
        let lines: Vec<_> = items.chunks(a_line.max(1)).map(|line| line.join(" ")).collect();
        format!("[{}]", lines.join(&("\n".repeat(axes_left.clamp(1, 2)) + &" ".repeat(axis + 1))))
    }
}

impl Shown {
    fn count(&self) -> usize {
        self.starts.len() * self.length
    }
}
