//! What the processes of a job compare of their graphs: all that is not an address.

use std::hash::{Hash, Hasher};
use std::mem::discriminant;

use super::{Op, Resident};
use crate::kernel::map_op::MapOp;
use crate::types::volume;

/// Elements of an array in memory that are compared, evenly spread.
const SAMPLES: usize = 1024;

impl Op {
    /// A lent array must be borrowed meanwhile.
    pub(crate) fn witness(&self, hasher: &mut impl Hasher) {
        discriminant(self).hash(hasher);
        match self {
            Self::Source(source) => (&source.info().name, &source.info().chunk).hash(hasher),
            Self::Write(target) => target.info().name.hash(hasher),
            Self::Resident(array) => array.witness(hasher),
            Self::Map(MapOp::Closure(_)) | Self::Apply(_) | Self::Gather(_) | Self::Defer(_) => {}
            plain => plain.hash(hasher),
        }
    }
}

impl Resident {
    fn witness(&self, hasher: &mut impl Hasher) {
        let (count, size) = (volume(&self.shape), self.dtype.size());
        for mut position in (0..count).step_by(count.div_ceil(SAMPLES).max(1)) {
            let mut offset = 0;
            for (len, stride) in self.shape.iter().zip(&self.strides).rev() {
                offset += (position % len) as isize * stride;
                position /= len;
            }
            // SAFETY: the index is within the shape.
            hasher.write(unsafe {
                std::slice::from_raw_parts(self.first.offset(offset * size as isize), size)
            });
        }
    }
}
