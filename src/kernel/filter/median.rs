//! The median of each window: the element of rank `count / 2`, with NaN the greatest.
//!
//! Elements become unsigned keys of the same size and order. A small window then goes through a
//! selection network, and a large one slides a histogram of narrow keys or a set of ranks.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use num_traits::{AsPrimitive, PrimInt};

use super::histogram::Histogram;
use super::network::Network;
use super::rank::Ranking;
use crate::types::{DType, volume};

/// The largest window that gets a network, whose wires then fill a small L2.
const MOST_WIRES: usize = 1 << 10;
/// The bytes that comparators get through while one new element of a window is ranked.
const RANKING_COST: usize = 768;
/// The same for one that is counted.
const COUNTING_COST: usize = 96;
/// The same for moving the median of a histogram.
const SEEKING_COST: usize = 1 << 10;

pub(crate) struct Median {
    dtype: DType,
    method: Method,
}

enum Method {
    Network(Network),
    Histogram(Histogram),
    Ranking(Ranking),
}

macro_rules! with_key {
    ($dtype:expr, $K:ident => $body:expr) => {
        match $dtype.size() {
            1 => with_key!(@as u8, $K, $body),
            2 => with_key!(@as u16, $K, $body),
            4 => with_key!(@as u32, $K, $body),
            _ => with_key!(@as u64, $K, $body),
        }
    };
    (@as $type:ty, $K:ident, $body:expr) => {{
        type $K = $type;
        $body
    }};
}

impl Median {
    pub(crate) fn new(window: &[usize], dtype: DType) -> Self {
        let (count, len) = (volume(window), *window.iter().rfind(|&&len| len > 1).unwrap_or(&1));
        let (sliding, cost) = match dtype.size() {
            size @ (1 | 2) => {
                let histogram = Histogram { bins: 1 << (8 * size), len };
                (Method::Histogram(histogram), count / len * COUNTING_COST + SEEKING_COST)
            }
            _ => (Method::Ranking(Ranking { count, len }), count / len * RANKING_COST),
        };
        let network = (count <= MOST_WIRES).then(|| Network::new(count));
        let method = network
            .filter(|it| it.comparators() * dtype.size() <= cost)
            .map_or(sliding, Method::Network);
        Self { dtype, method }
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        match &self.method {
            Method::Network(network) => network.scratch_bytes(),
            Method::Histogram(histogram) => histogram.scratch_bytes(),
            Method::Ranking(ranking) => ranking.scratch_bytes(),
        }
    }

    /// Turns `elements` into keys, and readies `scratch` for any number of runs.
    pub(super) fn prepare(&self, elements: &mut [u8], scratch: &mut [u8]) {
        scratch[..self.scratch_bytes()].fill(0);
        with_key!(self.dtype, K => to_keys::<K>(cast_slice_mut(elements), self.dtype))
    }

    /// Makes `out[i]` the median of `keys[i + place]`. The `places` are those of a box in row-major
    /// order, `step` apart along its last long axis.
    pub(super) fn run(
        &self,
        keys: &[u8],
        places: &[usize],
        step: usize,
        out: &mut [u8],
        scratch: &mut [u8],
    ) {
        with_key!(self.dtype, K => {
            let (keys, out): (&[K], &mut [K]) = (cast_slice(keys), cast_slice_mut(out));
            match &self.method {
                Method::Network(network) => network.run(keys, places, out, scratch),
                Method::Histogram(histogram) => histogram.run(keys, places, step, out, scratch),
                Method::Ranking(ranking) => ranking.run(keys, places, step, out, scratch),
            }
            from_keys(out, self.dtype)
        })
    }
}

fn sign<K: PrimInt>() -> K {
    !(K::max_value() >> 1)
}

fn to_keys<K: PrimInt + Pod>(elements: &mut [K], dtype: DType)
where
    u64: AsPrimitive<K>,
{
    let infinity: K = match dtype {
        DType::F32 => u64::from(f32::INFINITY.to_bits()).as_(),
        _ => f64::INFINITY.to_bits().as_(),
    };
    if dtype.is_float() {
        for bits in elements {
            let is_negative = *bits >= sign() && *bits & !sign::<K>() <= infinity;
            *bits = if is_negative { !*bits } else { *bits | sign() };
        }
    } else if dtype.is_signed() {
        elements.iter_mut().for_each(|bits| *bits = *bits ^ sign());
    }
}

fn from_keys<K: PrimInt>(keys: &mut [K], dtype: DType) {
    if dtype.is_float() {
        keys.iter_mut().for_each(|key| *key = if *key < sign() { !*key } else { *key ^ sign() });
    } else if dtype.is_signed() {
        keys.iter_mut().for_each(|key| *key = *key ^ sign());
    }
}
