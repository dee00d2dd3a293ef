//! Keys of two types, brought to one in which equal values are equal.
//!
//! A value that the common type cannot hold exactly equals nothing on the other side, and becomes null.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, UInt64Type};
use arrow_array::{Array, ArrayRef, NullArray};
use arrow_cast::cast;
use arrow_schema::{DECIMAL128_MAX_PRECISION, DataType, TimeUnit};

use super::Side;
use crate::types::pile::plain_type;
use crate::types::{Batch, DType, Error, ErrorKind, Result, TypeName, common_type, plain};

const SECONDS_A_DAY: i64 = 86_400;

/// The keys of one side.
#[derive(Default)]
pub(super) struct Keys {
    pub(super) positions: Vec<usize>,
    conversions: Vec<Conversion>,
}

enum Conversion {
    /// By value.
    To(DataType),
    /// To a number of ticks, of which this many make one of its own.
    Ticks(i64),
}

impl Keys {
    /// The common types, and the keys of `build` and of `probe`.
    pub(super) fn of_sides(build: &Side, probe: &Side) -> Result<(Vec<DataType>, [Self; 2])> {
        let (mut types, mut sides) = (Vec::new(), <[Self; 2]>::default());
        for (&a, &b) in build.keys.iter().zip(&probe.keys) {
            let fields = [build.schema.field(a), probe.schema.field(b)];
            let [of_build, of_probe] = fields.map(|field| field.data_type());
            let (common, conversions) = meet(of_build, of_probe).ok_or_else(|| {
                let [b, a] =
                    fields.map(|it| format!("{:?} ({})", it.name(), TypeName(it.data_type())));
                let cause = format!("the keys {a} and {b} cannot be compared; cast one of them");
                Error::new(ErrorKind::DType, cause)
            })?;
            types.push(common);
            for ((side, at), conversion) in sides.iter_mut().zip([a, b]).zip(conversions) {
                side.positions.push(at);
                side.conversions.push(conversion);
            }
        }
        Ok((types, sides))
    }

    /// The keys of `batch` in the common types.
    pub(super) fn of(&self, batch: &Batch) -> Result<Batch> {
        self.convert(batch.project(&self.positions))
    }

    /// As [`of`](Self::of), for a batch of just the keys.
    pub(super) fn convert(&self, keys: Batch) -> Result<Batch> {
        let columns = keys.columns.iter().zip(&self.conversions).map(|(key, to)| to.apply(key));
        Ok(Batch::new(columns.collect::<Result<_>>()?, keys.rows))
    }
}

fn meet(a: &DataType, b: &DataType) -> Option<(DataType, [Conversion; 2])> {
    use DataType::*;
    let is_whole = |it: &DataType| it.is_integer() || *it == Boolean;
    let scale = |it: &DataType| match *it {
        Decimal128(_, scale) => Some(scale),
        _ => it.is_integer().then_some(0),
    };
    let common = match (a, b) {
        _ if a == b => a.clone(),
        (Null, _) | (_, Null) => Null,
        (UInt64, other) | (other, UInt64) if other.is_signed_integer() => Int64,
        (UInt64, other) | (other, UInt64) if other.is_floating() => UInt64,
        _ if is_whole(a) && b.is_floating() || a.is_floating() && is_whole(b) => Int64,
        _ if DType::of_column(a).is_some() && DType::of_column(b).is_some() => common_type(a, b)?,
        (Decimal128(..), _) | (_, Decimal128(..)) => {
            Decimal128(DECIMAL128_MAX_PRECISION, scale(a)?.max(scale(b)?))
        }
        _ => {
            let is_time = |it: &DataType| matches!(it, Time32(_) | Time64(_));
            if !(is_time(a) && is_time(b)) {
                common_type(a, b)?;
            }
            let ticks = [ticks_a_day(a)?, ticks_a_day(b)?];
            return Some((Int64, ticks.map(|own| Conversion::Ticks(ticks[0].max(ticks[1]) / own))));
        }
    };
    Some((common.clone(), [Conversion::To(common.clone()), Conversion::To(common)]))
}

fn ticks_a_day(data_type: &DataType) -> Option<i64> {
    use DataType::*;
    let (Timestamp(unit, _) | Duration(unit) | Time32(unit) | Time64(unit)) = data_type else {
        return (*data_type == Date32).then_some(1);
    };
    let a_second = match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    };
    Some(SECONDS_A_DAY * a_second)
}

impl Conversion {
    fn apply(&self, key: &ArrayRef) -> Result<ArrayRef> {
        Ok(match self {
            Self::To(common) if common == plain_type(key) => key.clone(),
            Self::To(DataType::Null) => Arc::new(NullArray::new(key.len())),
            Self::To(common) if common.is_integer() && plain_type(key).is_floating() => {
                let floats = cast(&plain(key)?, &DataType::Float64)?;
                let floats = floats.as_primitive::<Float64Type>();
                // The limits of the two integer types round up to powers of two, which they cannot hold.
                if *common == DataType::Int64 {
                    let exact = |it: f64| it as i64 as f64 == it && it < i64::MAX as f64;
                    Arc::new(floats.unary_opt::<_, Int64Type>(|it| exact(it).then_some(it as i64)))
                } else {
                    let exact = |it: f64| it as u64 as f64 == it && it < u64::MAX as f64;
                    Arc::new(floats.unary_opt::<_, UInt64Type>(|it| exact(it).then_some(it as u64)))
                }
            }
            Self::To(common) => cast(&plain(key)?, common)?,
            Self::Ticks(factor) => {
                let mut own = plain(key)?;
                if own.data_type().primitive_width() == Some(size_of::<i32>()) {
                    own = cast(&own, &DataType::Int32)?;
                }
                let own = cast(&own, &DataType::Int64)?;
                let own = own.as_primitive::<Int64Type>();
                Arc::new(own.unary_opt::<_, Int64Type>(|it| it.checked_mul(*factor)))
            }
        })
    }
}
