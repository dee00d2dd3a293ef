//! What a program's expressions evaluate to.

use std::cell::Cell;
use std::rc::Rc;

use ndarray::ArrayD;

use super::failure::{Failure, Result, fail};
use super::names::groups::Handle;
use super::names::{self, Callee};
use super::number;
use super::table::{Accessor, Kind, Shared};
use crate::array::{Dataset, DynArray, Index};
use crate::types::{ByteSize, DType, MAX_RANK, Number, with_element};

/// The most items in a tuple or list, nested ones included. `a = a, a` doubles them each time.
pub(super) const MAX_ITEMS: usize = 1 << 18;

/// The most text in one. Its items share their strings, but what takes or prints it copies each.
const MAX_TEXT_BYTES: usize = 32 << 20;

#[derive(Clone)]
pub(super) enum Value {
    None,
    Ellipsis,
    Number(Number),
    Text(Rc<str>),
    DType(DType),
    Array(Array),
    Frame(Shared),
    Accessor(Rc<Accessor>),
    /// What `x.weighted(w)` gives: the array and its weights.
    Weighted(Rc<[DynArray; 2]>),
    Handle(Rc<Handle>),
    Sequence(Sequence),
    /// Each key, and then its value.
    Dict(Sequence),
    Slice(Index),
    /// What `slice(..)` gives: start, stop and step, which may be labels rather than positions.
    Range(Rc<[Value; 3]>),
    NumPy,
    Pandas,
    /// `scipy`, or its `ndimage`.
    SciPy,
    Xarray,
    Function(Callee),
}

/// An array, and which others would share its memory in NumPy.
///
/// NumPy's `x += 1` also changes every alias and view of `x`. Arrays here are immutable, so it
/// marks those as stale instead, and to use one is an error rather than a different answer.
#[derive(Clone)]
pub(super) struct Array {
    pub(super) lazy: DynArray,
    /// How often the shared memory has been changed in place.
    changes: Rc<Cell<u64>>,
    changes_seen: u64,
    /// Shared by the names of one NumPy object, and not by its views.
    object: Rc<()>,
}

/// A tuple or a list. It nests at most `MAX_RANK` deep, which bounds every recursion on values.
#[derive(Clone)]
pub(super) struct Sequence {
    pub(super) kind: Brackets,
    pub(super) items: Rc<[Value]>,
    depth: usize,
    total_items: usize,
    text_bytes: usize,
    has_arrays: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Brackets {
    Tuple,
    List,
}

impl Array {
    pub(super) fn view(&self, lazy: DynArray) -> Self {
        Self { lazy, object: Rc::new(()), ..self.clone() }
    }

    /// Python's `is`.
    pub(super) fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.object, &other.object)
    }

    pub(super) fn changed_to(&self, lazy: DynArray) -> Self {
        self.changes.set(self.changes.get() + 1);
        Self { lazy, changes_seen: self.changes.get(), ..self.clone() }
    }
}

impl From<DynArray> for Value {
    fn from(lazy: DynArray) -> Self {
        Self::Array(Array { lazy, changes: Rc::default(), changes_seen: 0, object: Rc::new(()) })
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        Self::Number(Number::Int(count as i128))
    }
}

impl Value {
    pub(super) fn sequence(kind: Brackets, items: impl IntoIterator<Item = Self>) -> Result<Self> {
        let items: Rc<[_]> = items.into_iter().take(MAX_ITEMS + 1).collect();
        let (mut depth, mut total_items, mut has_arrays) = (1, items.len(), false);
        let mut text_bytes = 0usize;
        for item in items.iter() {
            has_arrays |= item.has_arrays();
            text_bytes = text_bytes.saturating_add(item.text_bytes());
            if let Self::Sequence(inner) | Self::Dict(inner) = item {
                depth = depth.max(1 + inner.depth);
                total_items = total_items.saturating_add(inner.total_items);
            }
        }
        if depth > MAX_RANK || total_items > MAX_ITEMS {
            return fail(format_args!(
                "a tuple or list nests at most {MAX_RANK} deep and holds at most {MAX_ITEMS} items"
            ));
        }
        if text_bytes > MAX_TEXT_BYTES {
            return fail(format_args!(
                "a tuple or list holds at most {} of text",
                ByteSize(MAX_TEXT_BYTES)
            ));
        }
        Ok(Self::Sequence(Sequence { kind, items, depth, total_items, text_bytes, has_arrays }))
    }

    fn text_bytes(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Sequence(inner) | Self::Dict(inner) => inner.text_bytes,
            _ => 0,
        }
    }

    pub(super) fn texts(texts: Vec<String>) -> Result<Self> {
        Self::sequence(Brackets::List, texts.into_iter().map(|text| Self::Text(text.into())))
    }

    /// From each key and then its value. Of two entries with one key, the later gives the value.
    pub(super) fn dict(items: Vec<Self>) -> Result<Self> {
        let (mut places, mut entries) = (foldhash::HashMap::default(), Vec::new());
        for [key, value] in items.as_chunks().0 {
            let spelling = match key {
                Self::Text(text) => format!("'{text}"),
                Self::Number(Number::Float(x)) if x.fract() != 0.0 => x.to_string(),
                Self::Number(whole) => whole.to_i128().to_string(),
                Self::None => String::new(),
                other => return other.mismatch("a string or a number as a key"),
            };
            match *places.entry(spelling).or_insert(entries.len()) {
                at if at < entries.len() => entries[at + 1] = value.clone(),
                _ => entries.extend([key.clone(), value.clone()]),
            }
        }
        Ok(match Self::sequence(Brackets::List, entries)? {
            Self::Sequence(entries) => Self::Dict(entries),
            other => other,
        })
    }

    pub(super) fn entries(&self) -> Result<Vec<(&Self, &Self)>> {
        let Self::Dict(dict) = self else { return self.mismatch("a dict") };
        Ok(dict.items.as_chunks().0.iter().map(|[key, value]| (key, value)).collect())
    }

    /// No bound holds other values, so that ranges add no depth.
    pub(super) fn range(bounds: [Self; 3]) -> Result<Self> {
        match bounds.iter().find(|bound| {
            matches!(bound, Self::Sequence(_) | Self::Dict(_) | Self::Range(_) | Self::Function(_))
        }) {
            Some(nested) => nested.mismatch("a number, a string or None"),
            None => Ok(Self::Range(bounds.into())),
        }
    }

    /// Whether it is, or holds, an array or a table.
    pub(super) fn has_arrays(&self) -> bool {
        match self {
            Self::Sequence(inner) | Self::Dict(inner) => inner.has_arrays,
            other => matches!(other, Self::Array(_) | Self::Frame(_)),
        }
    }

    /// Whether it is a frame, or a list that starts with one.
    pub(super) fn is_tabular(&self) -> bool {
        let first = if let Self::Sequence(list) = self { list.items.first() } else { Some(self) };
        matches!(first, Some(Self::Frame(_)))
    }

    /// The items of a tuple, or else the value alone.
    pub(super) fn members(&self) -> &[Self] {
        match self {
            Self::Sequence(Sequence { kind: Brackets::Tuple, items, .. }) => items,
            other => std::slice::from_ref(other),
        }
    }

    /// Whether NumPy would have changed this value since it was made. See [`Array`].
    pub(super) fn is_stale(&self) -> bool {
        match self {
            Self::Array(array) => array.changes.get() != array.changes_seen,
            Self::Sequence(inner) | Self::Dict(inner) => {
                inner.has_arrays && inner.items.iter().any(Self::is_stale)
            }
            _ => false,
        }
    }

    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::None => "None",
            Self::Ellipsis => "`...`",
            Self::Number(Number::Bool(_)) => "a bool",
            Self::Number(Number::Int(_)) => "an integer",
            Self::Number(Number::Float(_)) => "a float",
            Self::Number(Number::Complex(_)) => "a complex number",
            Self::Text(_) => "a string",
            Self::DType(_) => "a dtype",
            Self::Array(_) => "an array",
            Self::Weighted(_) => "a weighted array",
            Self::Sequence(Sequence { kind: Brackets::Tuple, .. }) => "a tuple",
            Self::Sequence(_) => "a list",
            Self::Slice(_) | Self::Range(_) => "a slice",
            Self::Dict(_) => "a dict",
            Self::Frame(frame) => match frame.borrow().kind {
                Kind::Table => "a table",
                Kind::Series | Kind::Totals => "a Series",
                Kind::Scalar => "a scalar",
            },
            Self::Accessor(accessor) => match **accessor {
                Accessor::Text(_) => "`.str`",
                Accessor::Pieces(..) => "split text",
                Accessor::Time(_) => "`.dt`",
                Accessor::Labels(_) => "`.loc`",
                Accessor::Positions(_) => "`.iloc`",
                Accessor::Groups(_) => "a group-by",
                Accessor::Grouper(..) => "a Grouper",
                Accessor::Rolling(..) => "a rolling window",
            },
            Self::NumPy | Self::Pandas | Self::SciPy | Self::Xarray => "a module",
            Self::Handle(handle) => handle.kind(),
            Self::Function(_) => "a function",
        }
    }

    pub(super) fn mismatch<T>(&self, wanted: &str) -> Result<T> {
        fail(format_args!("expected {wanted}, found {}", self.kind()))
    }

    pub(super) fn as_dataset(&self) -> Option<&Dataset> {
        match self {
            Self::Handle(handle) if let Handle::Dataset(dataset) = &**handle => Some(dataset),
            _ => None,
        }
    }

    pub(super) fn to_text(&self) -> Result<&str> {
        match self {
            Self::Text(text) => Ok(text),
            other => other.mismatch("a string"),
        }
    }

    pub(super) fn to_dtype(&self) -> Result<DType> {
        match self {
            Self::DType(dtype) => Ok(*dtype),
            Self::Text(text) => names::dtype_spelled(text),
            // Python's `int`, `float` and `bool` are functions too.
            Self::Function(callee) => names::dtype_spelled(callee.name),
            other => other.mismatch("a dtype"),
        }
    }

    /// An operand of an elementwise operation, where a plain number takes the other's dtype.
    pub(super) fn to_operand(&self) -> Result<DynArray> {
        match self {
            Self::Number(number) => Ok((*number).into()),
            other => other.to_array(None),
        }
    }

    /// NumPy's `asarray`.
    pub(super) fn to_array(&self, dtype: Option<DType>) -> Result<DynArray> {
        if let Self::Frame(frame) = self {
            return Self::from(frame.borrow().to_array()?).to_array(dtype);
        }
        if let Self::Array(Array { lazy, .. }) = self {
            return Ok(dtype.map_or_else(|| lazy.clone(), |dtype| lazy.astype(dtype)));
        }
        let (mut shape, mut first) = (Vec::new(), Some(self));
        while let Some(Self::Sequence(inner)) = first {
            shape.push(inner.items.len());
            first = inner.items.first();
        }
        let mut numbers = Vec::new();
        self.flatten(&shape, &mut numbers)?;
        let own_dtypes = numbers.iter().filter_map(|&number| DynArray::from(number).dtype().ok());
        let dtype = dtype.or_else(|| own_dtypes.reduce(DType::promote)).unwrap_or(DType::F64);
        if dtype.is_float() {
            numbers.iter().try_for_each(|&it| number::real(it).map(drop))?;
        }
        if dtype.is_integer() {
            for number in &mut numbers {
                *number = number::truncate(*number)?;
                let fits = DynArray::from(*number).astype(dtype);
                fits.dtype().map_err(|error| Failure::new(error.cause()))?;
            }
        }
        if let ([], &[number]) = (&shape[..], &numbers[..]) {
            return Ok(DynArray::full((), number, dtype));
        }
        with_element!(any dtype, T => {
            let elements: Vec<T> = numbers.into_iter().map(Number::to).collect();
            ArrayD::from_shape_vec(shape, elements).map(DynArray::from_ndarray).or_else(fail)
        })
    }

    fn flatten(&self, shape: &[usize], numbers: &mut Vec<Number>) -> Result<()> {
        match (self, shape) {
            (Self::Number(number), []) => numbers.push(*number),
            (Self::Sequence(inner), [length, rest @ ..]) if inner.items.len() == *length => {
                inner.items.iter().try_for_each(|item| item.flatten(rest, numbers))?;
            }
            (Self::Number(_) | Self::Sequence(_), _) => {
                return fail("the nested lists differ in length");
            }
            (Self::Array(_) | Self::Frame(_), _) => {
                return fail("to make one array of several, use `stack`");
            }
            (other, _) => return other.mismatch("an array or a number"),
        }
        Ok(())
    }
}
