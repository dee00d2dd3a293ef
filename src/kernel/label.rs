//! Connected components of a mask that is larger than memory.
//!
//! The mask is kept as bits. Each tile is labelled by itself, with one more layer on its far sides,
//! so any two neighbours meet in some tile. A *piece* is a component of such a tile. Pieces that lie
//! on no shared face are whole objects, and are only counted. The others are joined across faces.
//! An object's label is the number of objects whose first element is not after its own.

mod merge;
mod passes;
mod runs;
mod structure;
mod tiles;

pub(crate) use merge::Numbering;
pub(crate) use passes::{Pack, Paint, Survey};
pub(crate) use structure::Structure;
pub(crate) use tiles::Tiles;

/// The elements of a row that one `u64` of the packed mask holds, with the first in its lowest bit.
const WORD: usize = 64;

/// The least member of the set of `member`, in a forest where no parent is greater than its child.
fn root(parents: &mut [u32], mut member: u32) -> u32 {
    while parents[member as usize] != member {
        let grandparent = parents[parents[member as usize] as usize];
        parents[member as usize] = grandparent;
        member = grandparent;
    }
    member
}

fn unite(parents: &mut [u32], a: u32, b: u32) {
    let (a, b) = (root(parents, a), root(parents, b));
    parents[a.max(b) as usize] = a.min(b);
}

/// Replaces each parent by the number of its set, in the order of their roots. Gives their count.
fn number_sets(parents: &mut [u32]) -> usize {
    let mut count = 0;
    for member in 0..parents.len() {
        let parent = parents[member] as usize;
        parents[member] = if parent == member { count } else { parents[parent] };
        count += u32::from(parent == member);
    }
    count as usize
}
