//! Seeded choices: numbers, shapes, chunks and memory layouts.

use ndarray::{ArrayD, Slice};

/// SplitMix64, so that a seed means the same program on every platform and in every release.
pub struct Draw(pub u64);

/// The number of SplitMix64 at `index`, from a seed of zero.
#[cfg(feature = "tables")]
pub fn noise(index: usize) -> u64 {
    Draw((index as u64).wrapping_mul(GAMMA)).bits()
}

/// The step of SplitMix64's state.
const GAMMA: u64 = 0x9e37_79b9_7f4a_7c15;

impl Draw {
    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(GAMMA);
        let z = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ z >> 31
    }

    pub fn below(&mut self, end: usize) -> usize {
        (self.bits() % end as u64) as usize
    }

    pub fn one_in(&mut self, n: usize) -> bool {
        self.below(n) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub fn order(&mut self, len: usize) -> Vec<usize> {
        let mut order = Vec::from_iter(0..len);
        (1..len).for_each(|i| order.swap(i, self.below(i + 1)));
        order
    }

    /// Some of `rank` axes in ascending order, seldom none.
    pub fn axes(&mut self, rank: usize) -> Vec<usize> {
        let sure = self.below(rank.max(1));
        let axes = (0..rank).filter(|&axis| self.one_in(3) != (axis == sure) || self.one_in(4));
        axes.collect()
    }

    pub fn tiny_shape(&mut self) -> Vec<usize> {
        let mut len =
            || self.pick(&[1, 1, 2, 3, 3, 4, 5, 5, 9, 17]) * usize::from(!self.one_in(30));
        let mut shape = vec![len(), len(), len(), len()];
        shape.truncate(self.below(5));
        if shape.len() > 1 && self.one_in(3) {
            shape[0] = shape[shape.len() - 1];
        }
        shape
    }

    /// A shape of about 100,000 to 1,000,000 elements: square, cubic, tall, wide or flat.
    pub fn large_shape(&mut self) -> Vec<usize> {
        let n = 110_000 + self.below(890_000);
        let (thin, side, edge) = (2 + self.below(30), n.isqrt(), (n as f64).cbrt() as usize);
        let part = (n / thin).isqrt();
        self.pick(&[
            vec![n],
            vec![side, side],
            vec![side, side],
            vec![n / thin, thin],
            vec![thin, n / thin],
            vec![edge; 3],
            vec![thin, part, part],
            vec![part, 3, part / 3, thin],
        ])
    }

    /// A chunk of at most `most` elements: a run of rows, a run of columns or a block.
    pub fn chunk(&mut self, shape: &[usize], most: usize) -> Vec<usize> {
        let mut chunk = Vec::from_iter(shape.iter().map(|&len| len.max(1)));
        let style = self.below(4);
        while chunk.iter().product::<usize>() > most.max(1) {
            let long = Vec::from_iter((0..chunk.len()).filter(|&axis| chunk[axis] > 1));
            let any = self.pick(&long);
            let axis = [long[0], long[long.len() - 1], any, any][style];
            chunk[axis] -= 1 + self.below(chunk[axis] / 2);
        }
        chunk
    }

    /// The same elements, with their axes in any order in memory, reversed or with gaps.
    pub fn layout<T: Clone + Default>(&mut self, values: ArrayD<T>) -> ArrayD<T> {
        if self.one_in(2) {
            return values;
        }
        let order = self.order(values.ndim());
        let steps = Vec::from_iter(order.iter().map(|_| self.pick(&[1isize, 1, 1, -1, -1, 2])));
        let mut room = vec![0; order.len()];
        for (axis, &place) in order.iter().enumerate() {
            room[place] = values.shape()[axis] * steps[axis].unsigned_abs();
        }
        let mut laid = ArrayD::default(room).permuted_axes(order);
        laid.slice_each_axis_inplace(|axis| Slice::new(0, None, steps[axis.axis.index()]));
        laid.assign(&values);
        laid
    }
}
