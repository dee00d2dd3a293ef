//! Arrays as the columns of a table, and a table as an array. Both go through a temporary file,
//! or in a job through its records.

mod columns;
mod target;

pub(crate) use columns::ArrayColumns;
pub(crate) use target::ArrayTarget;

use crate::types::DType;

/// Copies every `from_step`th element to every `to_step`th place.
fn copy_every(from: &[u8], from_step: usize, to: &mut [u8], to_step: usize, dtype: DType) {
    fn sized<const N: usize>(from: &[u8], from_step: usize, to: &mut [u8], to_step: usize) {
        let places = to.as_chunks_mut::<N>().0.iter_mut().step_by(to_step);
        places
            .zip(from.as_chunks::<N>().0.iter().step_by(from_step))
            .for_each(|(to, from)| *to = *from);
    }
    let copy = [sized::<1>, sized::<2>, sized::<4>, sized::<8>][dtype.size().ilog2() as usize];
    copy(from, from_step, to, to_step);
}
