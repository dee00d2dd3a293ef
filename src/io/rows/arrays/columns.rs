//! Stored arrays, read as the columns of a table.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, make_array};
use arrow_buffer::{BooleanBuffer, MutableBuffer};
use arrow_data::ArrayData;
use arrow_schema::{Schema, SchemaRef};

use super::copy_every;
use crate::io::Source;
use crate::io::rows::{Emit, Parts, RowSource, ScanRequest, Task};
use crate::journal::Spread;
use crate::types::{Batch, DType, Region, Result, field, position, volume};

/// Row-major arrays of one or two axes and equal lengths.
#[derive(Clone)]
pub(crate) struct ArrayColumns {
    arrays: Vec<Arc<dyn Source>>,
    schema: SchemaRef,
    /// The array of each column, and its place in a row of that.
    places: Vec<(usize, usize)>,
}

impl ArrayColumns {
    pub(crate) fn new(arrays: Vec<(Arc<dyn Source>, Vec<String>)>) -> Self {
        let (mut fields, mut places) = (Vec::new(), Vec::new());
        for (number, (array, names)) in arrays.iter().enumerate() {
            fields.extend(names.iter().map(|name| field(name, array.info().dtype.into())));
            places.extend((0..names.len()).map(|place| (number, place)));
        }
        let arrays = arrays.into_iter().map(|(array, _)| array).collect();
        Self { arrays, schema: Arc::new(Schema::new(fields)), places }
    }

    fn rows(&self) -> usize {
        self.arrays.first().map_or(0, |array| array.info().shape[0])
    }

    fn row_bytes(&self) -> usize {
        self.arrays
            .iter()
            .map(|array| volume(&array.info().shape[1..]) * array.info().dtype.size())
            .sum()
    }
}

impl RowSource for ArrayColumns {
    fn name(&self) -> String {
        "arrays".into()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn size_hint(&self) -> usize {
        self.rows() * self.row_bytes()
    }

    fn scan(&self, request: &ScanRequest) -> Result<Arc<dyn Parts>> {
        let places =
            request.columns.iter().map(|it| Ok(self.places[position(&self.schema, it.name())?]));
        let rows_in = |bytes: usize| (bytes / self.row_bytes().max(1)).max(1);
        let (batch_rows, part_rows) =
            (rows_in(request.sizes.batch_bytes), rows_in(request.sizes.part_bytes));
        Ok(Arc::new(ArrayScan {
            table: self.clone(),
            places: places.collect::<Result<_>>()?,
            batch_rows,
            part_rows,
        }))
    }
}

struct ArrayScan {
    table: ArrayColumns,
    places: Vec<(usize, usize)>,
    batch_rows: usize,
    part_rows: usize,
}

impl ArrayScan {
    fn batch(&self, start: usize, rows: usize) -> Result<Batch> {
        let mut blocks: Vec<Option<MutableBuffer>> =
            self.table.arrays.iter().map(|_| None).collect();
        let columns = self.places.iter().map(|&(number, place)| {
            let (array, block) = (&self.table.arrays[number], &mut blocks[number]);
            let (dtype, mut region) = (array.info().dtype, Region::whole(&array.info().shape));
            (region.start[0], region.len[0]) = (start, rows);
            let block = match block {
                Some(block) => block,
                None => {
                    let block = block
                        .insert(MutableBuffer::from_len_zeroed(region.volume() * dtype.size()));
                    array.read(&region, block, &mut [])?;
                    block
                }
            };
            let mut values = MutableBuffer::from_len_zeroed(rows * dtype.size());
            copy_every(
                &block[place * dtype.size()..],
                region.volume() / rows,
                &mut values,
                1,
                dtype,
            );
            if dtype == DType::Bool {
                return Ok(Arc::new(BooleanArray::new(
                    BooleanBuffer::collect_bool(rows, |row| values[row] != 0),
                    None,
                )) as ArrayRef);
            }
            Ok(make_array(
                ArrayData::builder(dtype.into()).len(rows).add_buffer(values.into()).build()?,
            ))
        });
        Ok(Batch::new(columns.collect::<Result<_>>()?, rows))
    }
}

impl Parts for ArrayScan {
    fn count(&self) -> usize {
        self.table.rows().div_ceil(self.part_rows).max(1)
    }

    fn heap_bytes(&self) -> usize {
        2 * self.batch_rows * self.table.row_bytes()
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn read(&self, task: Task, emit: Emit) -> Result<()> {
        let end = self.table.rows().min((task.number + 1) * self.part_rows);
        let mut starts = (task.number * self.part_rows..end).step_by(self.batch_rows);
        starts.try_for_each(|start| emit(self.batch(start, self.batch_rows.min(end - start))?))
    }
}
