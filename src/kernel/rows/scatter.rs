//! Bringing the rows of each partition together.

/// The rows in the order of their partitions, and where each of `count` partitions starts among them,
/// followed by the end. Rows of one partition keep their order.
pub(crate) fn scatter(partitions: &[u32], count: usize) -> (Vec<u32>, Vec<usize>) {
    let mut places = partitions.to_vec();
    let starts = place_rows(&mut places, count);
    (invert(&places), starts)
}

/// Replaces each row's partition by the place that it has in [`scatter`]'s order, and gives the starts.
pub(crate) fn place_rows(partitions: &mut [u32], count: usize) -> Vec<usize> {
    let mut starts = vec![0; count + 2];
    for &partition in &*partitions {
        starts[partition as usize + 2] += 1;
    }
    for partition in 2..count + 2 {
        starts[partition] += starts[partition - 1];
    }
    // Each start is one entry late, and counts up to the next.
    for partition in partitions {
        let next = &mut starts[*partition as usize + 1];
        *partition = *next as u32;
        *next += 1;
    }
    starts.pop();
    starts
}

/// Turns the row at each place into the place of each row, or back.
pub(crate) fn invert(permutation: &[u32]) -> Vec<u32> {
    let mut inverse = vec![0; permutation.len()];
    permutation.iter().zip(0..).for_each(|(&to, from)| inverse[to as usize] = from);
    inverse
}
