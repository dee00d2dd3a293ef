//! The memory limit of a runtime that was given none.

/// Half of the smaller of physical memory and the cgroup's limit.
pub(crate) fn default_limit() -> usize {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let physical = system.total_memory();
    let allowed = own_cgroup_limit().map_or(physical, |limit| limit.min(physical));
    usize::try_from(allowed / 2).unwrap_or(usize::MAX / 2)
}

/// The tightest limit on the cgroups of this process and their ancestors. Batch systems such as
/// Slurm put it on a nested group, where the root's files do not show it.
fn own_cgroup_limit() -> Option<u64> {
    let memberships = std::fs::read_to_string("/proc/self/cgroup").ok()?;
    let groups = memberships.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        match controllers {
            "" => Some(("/sys/fs/cgroup", group, "memory.max")),
            "memory" => Some(("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes")),
            _ => None,
        }
    });
    let files = groups.flat_map(|(mount, group, file)| {
        let ancestors = std::path::Path::new(group).ancestors();
        ancestors.map(move |group| std::path::Path::new(mount).join(group).join(file))
    });
    files.filter_map(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok()).min()
}
