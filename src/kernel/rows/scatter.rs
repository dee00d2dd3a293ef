//! Bringing the rows of each partition together.

/// The rows in the order of their partitions, and where each of `count` partitions starts among them,
/// followed by the end. Rows of one partition keep their order.
pub(crate) fn scatter(partitions: &[u32], count: usize) -> (Vec<u32>, Vec<usize>) {
    let mut starts = vec![0; count + 1];
    for &partition in partitions {
        starts[partition as usize + 1] += 1;
    }
    for partition in 0..count {
        starts[partition + 1] += starts[partition];
    }
    let (mut next, mut order) = (starts.clone(), vec![0; partitions.len()]);
    for (row, &partition) in partitions.iter().enumerate() {
        let at = &mut next[partition as usize];
        order[*at] = row as u32;
        *at += 1;
    }
    (order, starts)
}
