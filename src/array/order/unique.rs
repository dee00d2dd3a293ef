//! The distinct elements of an array: from a table while they are few, and otherwise from a sort.

use ndarray::{Array2, s};

use super::{ascending, lane_bytes};
use crate::array::primitive::Room;
use crate::array::take::Order;
use crate::array::typed::sealed::Face;
use crate::array::{DynArray, LazyArray};
use crate::kernel::order::distinct::Distinct;
use crate::kernel::order::keys::Coding;
use crate::kernel::order::runs::Outcome;
use crate::types::{DType, Element, ErrorKind, Origin, Result, volume};

/// A table of more keys than this is slower than a sort that spills nothing.
const MOST_CACHED_KEYS: usize = 1 << 16;

impl DynArray {
    /// The distinct elements in ascending order, with one NaN last if there is any. The length of the
    /// result is unknown until the array is read.
    #[track_caller]
    pub fn unique(&self) -> Self {
        self.distinct(Origin::here("unique")).0
    }

    /// [`unique`](Self::unique), and how often each element occurs. The two share their reads.
    #[track_caller]
    pub fn unique_counts(&self) -> (Self, Self) {
        self.distinct(Origin::here("unique_counts"))
    }

    fn distinct(&self, at: Origin) -> (Self, Self) {
        let coding = move |x: &Self| -> Result<_> {
            Ok(Coding { joins_zeros: true, ..ascending(x.dtype()?, at)? })
        };
        let table = Self::pending(vec![self.clone()], move |inputs| {
            inputs[0].then(|x| {
                let axes = Vec::from_iter(0..x.rank());
                x.keys(coding(&inputs[0])?, &axes, at).counted(at)?.into_built()
            })
        });
        let values = Self::lazily([self, &table], move |[x, table]| {
            table.then(|_| table.slice(s![0, ..]).decoded(coding(x)?, x.dtype()?, at).into_built())
        });
        (values, table.slice(s![1, ..]))
    }

    /// Reads the keys now, and gives a row of the distinct ones and a row of their counts.
    fn counted(&self, at: Origin) -> Result<Self> {
        let (len, room) = (volume(self.shape()?), Room::current()?);
        if len == 0 {
            return Ok(Self::zeros([2, 0], DType::I64));
        }
        let bytes = lane_bytes(room);
        let sorts_in_memory = len <= room.table_bytes() / self.dtype()?.size();
        let most = if sorts_in_memory { MOST_CACHED_KEYS } else { usize::MAX };
        let blank =
            Distinct { counts: Default::default(), most: most.min(bytes / Distinct::KEY_BYTES) };
        match self.survey(&self.stream(0, 1, room)?, vec![blank], bytes, at) {
            Ok(lanes) => {
                let mut rows = Vec::from_iter(
                    lanes.into_iter().flat_map(|lane| lane.counts).map(<[i64; 2]>::from),
                );
                rows.sort_unstable();
                Ok(Self::from_ndarray(Array2::from(rows).reversed_axes()))
            }
            Err(error) if error.kind() == ErrorKind::Memory => {
                let sorted = self.ravel().first_sorted(Outcome::Keys, len, at)?.kept()?;
                let changes = sorted.slice(s![1..]).not_equal(sorted.slice(s![..-1]));
                let edge = Self::ones([1], DType::Bool);
                let bounds = Self::concatenate([&edge, &changes, &edge], 0).flatnonzero();
                let bounds = Self::new(bounds.into_built());
                let (starts, ends) = (bounds.slice(s![..-1]), bounds.slice(s![1..]));
                let values = sorted.built()?.taken(&starts, None, 0, Order::Rising, at);
                Ok(Self::stack([Self::new(values).converted(DType::I64, at), ends - starts], 0))
            }
            Err(error) => Err(error),
        }
    }
}

impl<T: Element> LazyArray<T> {
    /// The distinct elements in ascending order, with one NaN last if there is any. The length of the
    /// result is unknown until the array is read.
    #[track_caller]
    pub fn unique(&self) -> Self {
        Self::wrap(self.0.unique())
    }

    /// [`unique`](Self::unique), and how often each element occurs. The two share their reads.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let x = LazyArray::from_ndarray(ndarray::array![7, 3, 7]);
    /// let (values, counts) = x.unique_counts().compute()?;
    /// assert_eq!((values.as_slice(), counts.as_slice()), (Some(&[3, 7][..]), Some(&[1, 2][..])));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    pub fn unique_counts(&self) -> (Self, LazyArray<i64>) {
        let (values, counts) = self.0.unique_counts();
        (Self::wrap(values), LazyArray::wrap(counts))
    }
}
