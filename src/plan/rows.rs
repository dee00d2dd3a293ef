//! From a query to rounds of stages.
//!
//! A round feeds every gather whose input can stream, and those that stream from the same place share
//! one pass. What a gather has seen decides the next round, so rounds are planned one at a time.

mod explain;
mod lower;
mod rescans;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use explain::{draw, explain};

use self::lower::Line;
use crate::graph::rows::RowOp;
use crate::io::rows::{Drain, Parts, ScanRequest};
use crate::optimize::rows::{Edge, Query};
use crate::schedule::Outline;
use crate::stage::rows::pipe::{Blamed, Chain, Fork};
use crate::stage::rows::{Gather, Gathered, Room, Rounds};
use crate::types::{ErrorKind, Origin, Result};

/// Each takes stack frames in every task.
const MAX_NESTING: usize = 200;

/// Runs `query`, with the rows of each root going to its drain.
pub(crate) fn run(
    query: &Query,
    drains: Vec<Arc<dyn Drain>>,
    room: &Room,
    rounds: &dyn Rounds,
) -> Result<()> {
    let mut planner = Planner { query, room, facts: query.steps.iter().map(|_| None).collect() };
    let mut outlets: Vec<_> = query.roots.iter().copied().zip(drains).collect();
    while !outlets.is_empty() {
        let wanted = planner.forget_all_but(outlets.iter().map(|outlet| outlet.0));
        planner.store_rescanned(&wanted, outlets.iter().map(|outlet| outlet.0), rounds)?;
        let heads = planner.heads();
        let mut passes: BTreeMap<usize, Vec<Feed>> = BTreeMap::new();
        for (root, drain) in outlets.extract_if(.., |outlet| heads[outlet.0].is_some()) {
            let feed = Feed {
                edge: None,
                from: root,
                drain,
                origin: query.steps[root].origin,
                gather: None,
            };
            passes.entry(heads[root].unwrap_or(root)).or_default().push(feed);
        }
        for step in (0..query.steps.len()).filter(|&step| wanted[step]) {
            if let Some(edge) = planner.awaited(step)
                && let Some(head) = heads[edge.from]
            {
                passes.entry(head).or_default().push(planner.feed(step, edge)?);
            }
        }
        for (head, mut feeds) in passes {
            while !feeds.is_empty() {
                planner.pass(head, take_compatible(&mut feeds, room), rounds)?;
            }
        }
    }
    Ok(())
}

/// The end of a pass, and the drains that it leads to.
type Branch<'a> = (Line<'a>, Vec<Arc<dyn Drain>>);

/// A drain that waits for the rows of a step.
struct Feed<'q> {
    from: usize,
    edge: Option<&'q Edge>,
    drain: Arc<dyn Drain>,
    origin: Origin,
    /// The step that it works for, unless it takes a root.
    gather: Option<(usize, Arc<dyn Gather>)>,
}

/// The first feed, and those that can share its pass.
fn take_compatible<'q>(feeds: &mut Vec<Feed<'q>>, room: &Room) -> Vec<Feed<'q>> {
    let (mut bytes, mut is_first) = (0usize, true);
    let is_alone = feeds[0].drain.may_stop();
    let joins = |feed: &mut Feed| {
        bytes = bytes.saturating_add(feed.drain.heap_bytes());
        let fits = !is_alone && !feed.drain.may_stop() && bytes <= 2 * room.sizes.task_bytes;
        std::mem::take(&mut is_first) || fits
    };
    feeds.extract_if(.., joins).collect()
}

struct Planner<'q> {
    query: &'q Query,
    room: &'q Room,
    /// What each step that gathers has come to so far.
    facts: Vec<Option<Gathered>>,
}

impl<'q> Planner<'q> {
    /// The input that `step` must gather before it has rows.
    fn awaited(&self, step: usize) -> Option<&'q Edge> {
        let (inputs, op) = (&self.query.steps[step].inputs, &self.query.steps[step].op);
        match &self.facts[step] {
            None => lower::gathers(op).then(|| &inputs[lower::built_input(self.query, step)]),
            Some(Gathered::Then(_)) => Some(&inputs[1 - lower::built_input(self.query, step)]),
            Some(_) => None,
        }
    }

    /// The input whose batches stream through `step`.
    fn streamed(&self, step: usize) -> Option<&'q Edge> {
        let (inputs, op) = (&self.query.steps[step].inputs, &self.query.steps[step].op);
        match &self.facts[step] {
            None => inputs.first().filter(|_| !lower::gathers(op) && !matches!(op, RowOp::Concat)),
            Some(Gathered::Through(_)) => Some(&inputs[1 - lower::built_input(self.query, step)]),
            Some(_) => None,
        }
    }

    /// Frees what `roots` no longer need, and tells which steps they do.
    fn forget_all_but(&mut self, roots: impl Iterator<Item = usize>) -> Vec<bool> {
        let mut wanted = vec![false; self.facts.len()];
        roots.for_each(|root| wanted[root] = true);
        for step in (0..wanted.len()).rev() {
            if !wanted[step] {
                self.facts[step] = None;
            } else if self.facts[step].is_none() {
                self.query.steps[step].inputs.iter().for_each(|edge| wanted[edge.from] = true);
            } else if let Some(edge) = self.streamed(step).or(self.awaited(step)) {
                wanted[edge.from] = true;
            }
        }
        wanted
    }

    /// For each step that can stream now, the step whose parts it streams from.
    fn heads(&self) -> Vec<Option<usize>> {
        let mut heads: Vec<Option<usize>> = Vec::with_capacity(self.facts.len());
        for (number, step) in self.query.steps.iter().enumerate() {
            heads.push(match (self.streamed(number), &step.op) {
                (Some(edge), _) => heads[edge.from],
                (None, RowOp::Concat) => {
                    step.inputs.iter().all(|edge| heads[edge.from].is_some()).then_some(number)
                }
                (None, _) => self.awaited(number).is_none().then_some(number),
            });
        }
        heads
    }

    fn feed(&self, step: usize, edge: &'q Edge) -> Result<Feed<'q>> {
        let origin = self.query.steps[step].origin;
        let gather = match &self.facts[step] {
            Some(Gathered::Then(gather)) => gather.clone(),
            _ => lower::gather(self.query, step, self.room).map_err(|error| error.at(origin))?,
        };
        Ok(Feed {
            from: edge.from,
            edge: Some(edge),
            drain: gather.clone(),
            origin,
            gather: Some((step, gather)),
        })
    }

    /// Streams the parts of `head` to `feeds`, computing each step between them once.
    fn pass(&mut self, head: usize, feeds: Vec<Feed>, rounds: &dyn Rounds) -> Result<()> {
        let parts = self.parts(head, 0)?;
        rounds.announce(&|| {
            let subject = match &self.query.steps[head].op {
                RowOp::Read(source) => format!("from {}", source.name()),
                _ => String::new(),
            };
            Outline { subject, ..Outline::new(feeds[0].origin, "") }
        });
        let mut waiting: BTreeMap<usize, Vec<Branch>> = BTreeMap::new();
        for feed in &feeds {
            let mut line = Line::new(self.room, parts.declared_bytes());
            feed.edge.map_or(Ok(()), |edge| line.prepend_edge(self.query, edge))?;
            let drain = Arc::new(Blamed(feed.drain.clone(), feed.origin));
            waiting.entry(feed.from).or_default().push((line, vec![drain]));
        }
        while let Some((step, mut branches)) = waiting.pop_last() {
            let close = |(line, drains): (Line, _)| {
                Arc::new(Fork { pipe: line.into_pipe(), drains }) as Arc<dyn Drain>
            };
            let mut branch = if branches.len() == 1 {
                branches.remove(0)
            } else {
                let mut trunk = Line::new(self.room, parts.declared_bytes());
                trunk.nesting = 1 + branches.iter().map(|it| it.0.nesting).max().unwrap_or(0);
                (trunk, branches.into_iter().map(close).collect())
            };
            match self.prepend(&mut branch.0, step)? {
                Some(input) => waiting.entry(input).or_default().push(branch),
                None => rounds
                    .run(parts.clone(), close(branch))
                    .map_err(|error| error.at(self.query.steps[head].origin))?,
            }
        }
        drop(parts);
        for Feed { origin, gather, .. } in feeds {
            if let Some((step, gather)) = gather {
                rounds.announce(&|| Outline::new(origin, "finish"));
                self.facts[step] = Some(gather.finish(rounds).map_err(|error| error.at(origin))?);
            }
        }
        Ok(())
    }

    /// Puts `step` at the start of `line` if it streams, and gives the step that comes before.
    fn prepend(&self, line: &mut Line, step: usize) -> Result<Option<usize>> {
        let Some(edge) = self.streamed(step) else {
            return line.prepend_order(self.query, step).map(|()| None);
        };
        let origin = self.query.steps[step].origin;
        let added = line.prepend_step(self.query, step, self.facts[step].as_ref());
        added
            .and_then(|()| line.prepend_edge(self.query, edge))
            .map_err(|error| error.at(origin))?;
        check_nesting(line.nesting, origin).map(|()| Some(edge.from))
    }

    fn parts(&self, head: usize, nesting: usize) -> Result<Arc<dyn Parts>> {
        let step = &self.query.steps[head];
        check_nesting(nesting, step.origin)?;
        match (&self.facts[head], &step.op) {
            (Some(Gathered::Rows(parts)), _) => Ok(parts.clone()),
            (_, RowOp::Read(source)) => {
                let (columns, conditions) =
                    (step.schema.fields().to_vec(), step.conditions.clone());
                let request = ScanRequest {
                    columns,
                    conditions,
                    rows: step.wanted_rows,
                    sizes: self.room.sizes,
                };
                source.scan(&request).map_err(|error| error.at(step.origin))
            }
            _ => {
                let links = step.inputs.iter().map(|edge| {
                    let mut line = Line::new(self.room, None);
                    line.nesting = nesting + 1;
                    line.prepend_widening(&self.query.steps[edge.from].schema, &step.schema);
                    let mut head = edge.from;
                    while let Some(input) = self.prepend(&mut line, head)? {
                        head = input;
                    }
                    Ok((self.parts(head, line.nesting)?, line.into_pipe()))
                });
                Ok(Arc::new(Chain::new(links.collect::<Result<_>>()?)))
            }
        }
    }
}

fn check_nesting(nesting: usize, origin: Origin) -> Result<()> {
    if nesting > MAX_NESTING {
        let cause = format!(
            "rows stream through more than {MAX_NESTING} joins, windows, closures and branches in a row; persist the table on the way"
        );
        return Err(origin.error(ErrorKind::Value, cause));
    }
    Ok(())
}
