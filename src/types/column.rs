//! The types of columns, and finding a column by name.
//!
//! Every field is nullable and has a [canonical](canonical) type, and a schema's names are distinct.

use std::fmt;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};

use super::{DType, Error, ErrorKind, Result};

/// How many names a message lists.
const LISTED_NAMES: usize = 20;

pub(crate) fn field(name: impl Into<String>, data_type: DataType) -> FieldRef {
    Arc::new(Field::new(name, data_type, true))
}

/// The one spelling of a type that Arrow has several layouts for.
pub(crate) fn canonical(data_type: &DataType) -> DataType {
    use DataType::*;
    match data_type {
        LargeUtf8 | Utf8View => Utf8,
        LargeBinary | BinaryView => Binary,
        Float16 => Float32,
        Date64 => Date32,
        &Decimal32(precision, scale) | &Decimal64(precision, scale) => Decimal128(precision, scale),
        Dictionary(_, values) => canonical(values),
        RunEndEncoded(_, values) => canonical(values.data_type()),
        other => other.clone(),
    }
}

/// `schema` with [`canonical`] types.
pub(crate) fn canonical_schema(schema: &Schema) -> SchemaRef {
    let fields = schema.fields().iter().map(|it| field(it.name(), canonical(it.data_type())));
    Schema::new(Vec::from_iter(fields)).into()
}

/// The type in which columns of these two are stacked, if there is one.
pub(crate) fn common_type(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::*;
    match (a, b) {
        _ if a == b => Some(a.clone()),
        (Null, other) | (other, Null) => Some(other.clone()),
        (Timestamp(a, zone), Timestamp(b, other)) if zone.is_some() == other.is_some() => Some(
            Timestamp(*a.max(b), if zone == other { zone.clone() } else { Some("UTC".into()) }),
        ),
        (Date32, Timestamp(unit, None)) | (Timestamp(unit, None), Date32) => {
            Some(Timestamp(*unit, None))
        }
        (Duration(a), Duration(b)) => Some(Duration(*a.max(b))),
        _ => Some(DType::of_column(a)?.promote(DType::of_column(b)?).into()),
    }
}

/// Where `name` is in `schema`.
pub(crate) fn position(schema: &Schema, name: &str) -> Result<usize> {
    schema.fields().iter().position(|field| field.name() == name).ok_or_else(|| {
        let names = schema.fields().iter().take(LISTED_NAMES).map(|it| format!("{:?}", it.name()));
        let names = Vec::from_iter(names).join(", ");
        let more = if schema.fields().len() > LISTED_NAMES { ", ..." } else { "" };
        Error::new(ErrorKind::Value, format!("there is no column {name:?}, only {names}{more}"))
    })
}

/// Where each of `names` is in `schema`.
pub(crate) fn positions<'a>(
    schema: &Schema,
    names: impl IntoIterator<Item = &'a String>,
) -> Result<Vec<usize>> {
    /// Searching for so few names costs less than indexing the schema.
    const FEW_NAMES: usize = 8;
    let names = Vec::from_iter(names);
    let indexed = if names.len() > FEW_NAMES { &schema.fields()[..] } else { &[] };
    let known: foldhash::HashMap<_, _> = indexed.iter().map(|it| it.name()).zip(0..).collect();
    let find = |name: &String| known.get(name).map_or_else(|| position(schema, name), |&at| Ok(at));
    names.into_iter().map(find).collect()
}

pub(crate) fn check_distinct(fields: &[FieldRef]) -> Result<()> {
    let mut names = foldhash::HashSet::default();
    fields.iter().find(|field| !names.insert(field.name())).map_or(Ok(()), |twin| {
        let cause = format!("two columns are named {:?}; give one another name", twin.name());
        Err(Error::new(ErrorKind::Value, cause))
    })
}

impl DType {
    /// The dtype of a column of numbers or booleans.
    pub(crate) fn of_column(data_type: &DataType) -> Option<Self> {
        let mut real = Self::ALL.into_iter().filter(|dtype| !dtype.is_complex());
        real.find(|&dtype| DataType::from(dtype) == *data_type)
    }
}

impl From<DType> for DataType {
    fn from(dtype: DType) -> Self {
        match dtype {
            DType::Bool => Self::Boolean,
            DType::I8 => Self::Int8,
            DType::I16 => Self::Int16,
            DType::I32 => Self::Int32,
            DType::I64 => Self::Int64,
            DType::U8 => Self::UInt8,
            DType::U16 => Self::UInt16,
            DType::U32 => Self::UInt32,
            DType::U64 => Self::UInt64,
            DType::F32 => Self::Float32,
            DType::F64 => Self::Float64,
            DType::C64 | DType::C128 => {
                let part = |name| arrow_schema::Field::new(name, dtype.part().into(), false);
                Self::Struct(["real", "imag"].map(part).into_iter().collect())
            }
        }
    }
}

/// A column's type as messages and previews spell it.
pub(crate) struct TypeName<'a>(pub(crate) &'a DataType);

impl fmt::Display for TypeName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let short = |unit: &TimeUnit| ["s", "ms", "us", "ns"][*unit as usize];
        f.pad(&match self.0 {
            DataType::Utf8 => "str".into(),
            DataType::Binary => "bytes".into(),
            DataType::Date32 => "date".into(),
            DataType::Timestamp(unit, None) => format!("datetime64[{}]", short(unit)),
            DataType::Timestamp(unit, Some(zone)) => format!("datetime64[{}, {zone}]", short(unit)),
            DataType::Duration(unit) => format!("timedelta64[{}]", short(unit)),
            other => (DType::ALL.into_iter().find(|&dtype| DataType::from(dtype) == *other))
                .map_or_else(|| other.to_string(), |dtype| dtype.to_string()),
        })
    }
}
