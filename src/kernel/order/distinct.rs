//! Counts the distinct keys of a lane, while they are few.

use foldhash::HashMap;

use super::stream::Summary;
use crate::kernel::simd::Isa;
use crate::types::{Error, ErrorKind, Result};

/// Keys within this span are counted in an array first, which stays in L1.
const DENSE_SPAN: u64 = 4096;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Distinct {
    pub(crate) counts: HashMap<i64, i64>,
    /// With more keys than this, the survey stops with an error of kind `Memory`.
    pub(crate) most: usize,
}

impl Distinct {
    /// What a key takes at most: an entry of a table that has just doubled, and one of the old.
    pub(crate) const KEY_BYTES: usize = 64;

    fn count(&mut self, counts: impl Iterator<Item = (i64, i64)>) -> Result<()> {
        for (key, count) in counts {
            *self.counts.entry(key).or_insert(0) += count;
            if self.counts.len() > self.most {
                return Err(Error::new(ErrorKind::Memory, "too many distinct values for a table"));
            }
        }
        Ok(())
    }
}

impl Summary for Distinct {
    fn add(&mut self, keys: &[i64]) -> Result<()> {
        let (min, max) = Isa::best().run(
            #[inline(always)]
            || {
                keys.iter()
                    .fold((i64::MAX, i64::MIN), |(min, max), &key| (min.min(key), max.max(key)))
            },
        );
        if max.abs_diff(min) >= DENSE_SPAN {
            return self.count(keys.iter().map(|&key| (key, 1)));
        }
        let mut dense = vec![0; (max - min) as usize + 1];
        keys.iter().for_each(|&key| dense[(key - min) as usize] += 1);
        self.count((min..=max).zip(dense).filter(|&(_, count)| count > 0))
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        self.count(other.counts.into_iter())
    }
}
