//! An array as a table with a row for each element.

use arrow_schema::{DataType, TimeUnit};

use super::calendar::{Calendar, DAY};
use super::coordinate::Coordinate;
use super::dynamic::Built;
use super::time::{MICROSECOND, NOT_A_TIME, TimeUnits};
use super::{DynArray, LazyArray};
use crate::frame::{Expr, LazyFrame, col, null, when};
use crate::types::{DType, Dims, Element, Origin, Result};

impl DynArray {
    /// A table with a row for each element, in row-major order: a column for each axis, one for each
    /// other coordinate, and the elements as `name`. It reads at once what the shape depends on.
    ///
    /// An axis gives its coordinate, or else its indices, and one without a name is called `dim_0`
    /// and so on. Times of the real-world calendar become timestamps.
    #[track_caller]
    pub fn to_frame(&self, name: &str) -> LazyFrame {
        let at = Origin::here("to_frame");
        let columns = self.built().and_then(|x| x.label_columns(at));
        let (mut arrays, mut shown) = (Vec::new(), Vec::new());
        let values =
            columns.as_ref().map_or_else(|error| Self::new(Err(error.clone())), |_| self.clone());
        for (name, array, expression) in columns.unwrap_or_default() {
            shown.push(expression.alias(&name));
            arrays.push((name, array.ravel()));
        }
        shown.push(col(name));
        arrays.push((name.into(), values.drop_labels().ravel()));
        LazyFrame::from_arrays(arrays).select(shown)
    }
}

impl<T: Element> LazyArray<T> {
    /// A table with a row for each element. See [`DynArray::to_frame`].
    #[track_caller]
    pub fn to_frame(&self, name: &str) -> LazyFrame {
        self.0.to_frame(name)
    }
}

impl Built {
    /// For each column: its name, its numbers in this shape, and what to make of those.
    fn label_columns(&self, at: Origin) -> Result<Vec<(String, DynArray, Expr)>> {
        let (labels, shape) = (self.labels_or_blank(), &self.node.shape);
        let of_axis = |(axis, name): (usize, &String)| {
            labels.coordinate(name).cloned().unwrap_or_else(|| {
                let name = if name.is_empty() { format!("dim_{axis}") } else { name.clone() };
                let indices = DynArray::arange(0, shape[axis], 1, DType::I64);
                Coordinate::of_numbers(&name, Dims::from_elem(axis, 1), &indices)
            })
        };
        let others = labels.coordinates.iter().filter(|it| !labels.dimensions.contains(&it.name));
        let column = |coordinate: Coordinate| {
            let (numbers, expression) = coordinate.column(at)?;
            let added =
                Vec::from_iter((0..shape.len()).filter(|axis| !coordinate.axes.contains(axis)));
            Ok((coordinate.name, numbers.insert_axis(added).broadcast(&shape[..]), expression))
        };
        labels
            .dimensions
            .iter()
            .enumerate()
            .map(of_axis)
            .chain(others.cloned())
            .map(column)
            .collect()
    }
}

impl Coordinate {
    fn column(&self, at: Origin) -> Result<(DynArray, Expr)> {
        let (own, values) = (col(&self.name), self.unpacked(at));
        if let Some(table) = self.table.clone() {
            let texts = own.map(move |position: i64| table[position as usize].clone());
            return Ok((self.stored.converted(DType::I64, at), texts));
        }
        let units = TimeUnits::of(&self.attributes).and_then(Result::ok);
        if !units.is_some_and(|units| units.calendar.converts_to(Calendar::Gregorian)) {
            return Ok((values.drop_labels(), own));
        }
        let epoch = Calendar::Gregorian.days_before(1970, 1) * DAY;
        let since = move |instant: i128| (instant - epoch).div_euclid(MICROSECOND);
        // They are converted once, and not for each row that repeats them.
        let counts = values.built()?.map_instants(MICROSECOND, at, since)?;
        let counts =
            DynArray::deferred(&[&counts], DType::I64, counts.shape()?, at, |it, _| it[0].kept());
        let present = when(own.clone().eq(NOT_A_TIME)).then(null()).otherwise(own);
        Ok((counts, present.cast(DataType::Timestamp(TimeUnit::Microsecond, None))))
    }
}
