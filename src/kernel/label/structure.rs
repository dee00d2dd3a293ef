//! Which elements are neighbours, in terms of rows along the last axis.

use crate::types::Strides;

pub(crate) struct Structure {
    /// Whether neighbours in a row are joined. If not, each element is a run.
    pub(super) joins_rows: bool,
    pub(super) links: Vec<Link>,
}

/// An earlier row, and the shifts along it at which elements are neighbours.
pub(super) struct Link {
    /// One for each axis but the last.
    pub(super) steps: Strides,
    pub(super) least_shift: i64,
    pub(super) most_shift: i64,
}

impl Structure {
    /// `is_neighbour` takes a step of -1, 0 or 1 for each axis, of which there is at least one, and
    /// the place of that in a row-major 3 x 3 x ... box. It must be symmetric about the centre.
    pub(crate) fn new(rank: usize, is_neighbour: impl Fn(&[isize], usize) -> bool) -> Self {
        let steps = |place: usize| -> Strides {
            (0..rank as u32)
                .rev()
                .map(|digit| (place / 3usize.pow(digit) % 3) as isize - 1)
                .collect()
        };
        let holds = |place| is_neighbour(&steps(place), place);
        let (centre, mut links) = (3usize.pow(rank as u32) / 2, Vec::new());
        for row in 0..centre / 3 {
            let shifts =
                [-1, 0, 1].map(|shift: i64| (shift, holds(3 * row + (shift + 1) as usize)));
            for adjacent in shifts.split(|it| !it.1).filter(|it| !it.is_empty()) {
                let (least_shift, most_shift) = (adjacent[0].0, adjacent[adjacent.len() - 1].0);
                links.push(Link {
                    steps: steps(3 * row)[..rank - 1].into(),
                    least_shift,
                    most_shift,
                });
            }
        }
        Self { joins_rows: holds(centre - 1), links }
    }
}
