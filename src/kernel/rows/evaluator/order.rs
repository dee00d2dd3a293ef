//! Puts nodes in the order in which they run, and drops those that nothing uses.
//!
//! Nodes fall into phases. A phase runs its kernels one by one, and then all its fused nodes as one
//! program, so a new phase starts only where a kernel needs the result of a program.

use arrow_array::ArrayRef;

use super::bind::{Id, Kind, Node};
use super::fuse::Run;
use super::step::{Step, Work};

pub(super) struct Schedule {
    /// There is one a node.
    pub(super) slots: usize,
    pub(super) starts: Vec<(Id, Start)>,
    pub(super) steps: Vec<Step>,
}

pub(super) enum Start {
    Input(usize),
    Constant(ArrayRef),
}

impl Schedule {
    pub(super) fn new(nodes: Vec<Node>, outputs: &[Id]) -> Self {
        let is_fused = |id: Id| matches!(nodes[id].kind, Kind::Fused(_));
        // Kernels take the even places, and programs the odd ones.
        let mut places = vec![0; nodes.len()];
        for (id, node) in nodes.iter().enumerate() {
            let latest: usize = node.args.iter().map(|&arg| places[arg]).max().unwrap_or(0);
            places[id] = if is_fused(id) { latest | 1 } else { latest.next_multiple_of(2) };
        }
        let (mut is_live, mut escapes) = (vec![false; nodes.len()], vec![false; nodes.len()]);
        for &id in outputs {
            (is_live[id], escapes[id]) = (true, true);
        }
        let mut members = vec![Vec::new(); places.iter().max().map_or(0, |last| last + 1)];
        for (id, node) in nodes.iter().enumerate().rev() {
            if is_live[id] {
                for &arg in &node.args {
                    is_live[arg] = true;
                    escapes[arg] |= places[arg] != places[id];
                }
                members[places[id]].extend(is_fused(id).then_some(id));
            }
        }

        let mut steps = Vec::new();
        for (place, members) in members.iter_mut().enumerate().filter(|it| !it.1.is_empty()) {
            members.reverse();
            let results = Vec::from_iter(members.iter().copied().filter(|&id| escapes[id]));
            let (run, args) = Run::compile(&nodes, members, &results);
            steps.push((place, Step::new(Work::Run(run), args, results, nodes[members[0]].origin)));
        }
        let mut starts = Vec::new();
        for (id, node) in nodes.into_iter().enumerate().filter(|it| is_live[it.0]) {
            match node.kind {
                Kind::Input(position) => starts.push((id, Start::Input(position))),
                Kind::Constant(constant, _) => starts.push((id, Start::Constant(constant))),
                Kind::Kernel(kernel) => {
                    let step = Step::new(Work::Kernel(kernel), node.args, vec![id], node.origin);
                    steps.push((places[id], step));
                }
                Kind::Fused(_) => {}
            }
        }
        steps.sort_by_key(|it| it.0);
        let mut steps = Vec::from_iter(steps.into_iter().map(|it| it.1));
        free_after_last_use(&mut steps, outputs, places.len());
        Self { slots: places.len(), starts, steps }
    }
}

fn free_after_last_use(steps: &mut [Step], outputs: &[Id], slots: usize) {
    let mut is_used_later = vec![false; slots];
    outputs.iter().for_each(|&id| is_used_later[id] = true);
    for step in steps.iter_mut().rev() {
        let is_last_use = |&id: &Id| !std::mem::replace(&mut is_used_later[id], true);
        step.frees = step.args.iter().copied().filter(is_last_use).collect();
    }
}
