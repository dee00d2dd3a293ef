//! A plan in words.

use std::fmt::{self, Write};

use super::{Plan, Step, Work};
use crate::schedule::Outline;
use crate::stage::{AnySweep, DrainTo, FoldTo, Pass, StagedTo};
use crate::types::{ByteSize, Tuple};

/// Longer lists are cut short, since a long program has thousands of stages.
const MOST_LISTED: usize = 50;
pub(super) const MOST_SOURCES: usize = 8;

impl Plan {
    /// `room` is the limit less `result_bytes`.
    pub(crate) fn explain(&self, room: usize, result_bytes: usize) -> String {
        let mut text = String::new();
        self.write(&mut text, room, result_bytes).expect("writing to a string cannot fail");
        text
    }

    pub(crate) fn outlines(&self) -> Vec<Outline> {
        self.steps.iter().map(Step::outline).collect()
    }

    fn write(&self, text: &mut String, room: usize, result_bytes: usize) -> fmt::Result {
        for (number, step) in self.steps.iter().enumerate().take(MOST_LISTED) {
            write!(text, "stage {}: ", number + 1)?;
            step.write(text)?;
        }
        if self.steps.len() > MOST_LISTED {
            writeln!(text, "... and {} more stages", self.steps.len() - MOST_LISTED)?;
        }
        let total =
            |bytes: fn(&Step) -> usize| self.steps.iter().map(bytes).fold(0, usize::saturating_add);
        writeln!(text, "read: {} (decoded)", ByteSize(total(|step| step.read_bytes)))?;
        writeln!(
            text,
            "memory: {} with one task running, of a limit of {}",
            ByteSize(self.least_bytes() + result_bytes),
            ByteSize(room + result_bytes)
        )?;
        match total(|step| step.shelved_bytes).saturating_sub(self.shelf_bytes(room)) {
            0 => writeln!(text, "spill: none"),
            bytes => writeln!(text, "spill: about {}", ByteSize(bytes)),
        }
    }
}

impl Step {
    pub(super) fn outline(&self) -> Outline {
        let (phase, subject) = match &self.work {
            Work::Pass(pass) => {
                let mut sources = Vec::new();
                pass.feeds.iter().for_each(|feed| feed.supply.sources(&mut sources, 1));
                let from = sources.first().map(|name| format!("from {name}"));
                let to = outputs(pass).next().map(|name| format!("to {name}"));
                let only_stores = to.is_none() && !pass.staged.is_empty();
                (
                    if only_stores { "store" } else { "" },
                    Vec::from_iter(from.into_iter().chain(to)).join(" "),
                )
            }
            Work::Merge(_) => ("merge", String::new()),
        };
        Outline {
            origin: self.origin,
            phase,
            subject,
            tasks: self.stage().tasks(),
            after: self.after.clone(),
        }
    }

    fn write(&self, text: &mut String) -> fmt::Result {
        match &self.work {
            Work::Pass(pass) => write!(
                text,
                "pass over {} for {}",
                Tuple(&pass.tiles.shape),
                self.origin.operation
            )?,
            Work::Merge(_) => write!(text, "merge for {}", self.origin.operation)?,
        }
        let after: Vec<String> =
            self.after.iter().take(MOST_LISTED).map(|step| (step + 1).to_string()).collect();
        writeln!(text, "{}{}", if after.is_empty() { "" } else { ", after " }, after.join(", "))?;
        write!(
            text,
            "  {} of {}",
            counted(self.stage().tasks(), "task"),
            ByteSize(self.task_bytes())
        )?;
        match &self.work {
            Work::Pass(pass) => write_pass(text, pass),
            Work::Merge(_) => writeln!(text),
        }
    }
}

/// The names of the files that it writes.
pub(super) fn outputs(pass: &Pass) -> impl Iterator<Item = &str> {
    pass.staged.iter().filter_map(|staged| match &staged.to {
        StagedTo::File(outlet) => Some(&*outlet.target.info().name),
        StagedTo::Pieces(_) => None,
    })
}

fn write_pass(text: &mut String, pass: &Pass) -> fmt::Result {
    let pairs = if pass.mirror.is_some() { " in mirrored pairs" } else { "" };
    writeln!(text, ", tiles of {}{pairs}", Tuple(&pass.tiles.spans()))?;
    let mut sources = Vec::new();
    pass.feeds.iter().for_each(|feed| feed.supply.sources(&mut sources, MOST_SOURCES + 1));
    for (number, name) in sources.into_iter().enumerate() {
        writeln!(text, "  reads {}", if number < MOST_SOURCES { name } else { "more" })?;
    }
    write_work(text, pass)
}

/// What a pass does with its inputs, a line for each thing.
pub(super) fn write_work(text: &mut String, pass: &Pass) -> fmt::Result {
    if pass.sweeps.len() > 1 {
        writeln!(
            text,
            "  computes {} in each task",
            counted(pass.sweeps.len() - 1, "local array")
        )?;
    }
    for sweep in pass.sweeps.iter().take(MOST_LISTED) {
        if let AnySweep::Kernel(sweep) = sweep {
            writeln!(text, "  applies {}", sweep.origin.operation)?;
        }
    }
    for drain in pass.fused().next_back().into_iter().flat_map(|sweep| &sweep.drains) {
        match &drain.to {
            DrainTo::Fold(fold) => {
                let in_parts =
                    if matches!(fold.to, FoldTo::Partials(_)) { ", in parts" } else { "" };
                let axes: Vec<usize> = fold.axes.iter().collect();
                writeln!(
                    text,
                    "  reduces axes {} by {}{in_parts}",
                    Tuple(&axes),
                    fold.origin.operation
                )?;
            }
            DrainTo::Staged(staged) => match &pass.staged[*staged].to {
                StagedTo::File(outlet) => writeln!(text, "  writes {}", outlet.target.info().name)?,
                StagedTo::Pieces(pieces) => {
                    writeln!(text, "  stores {} in pieces", ByteSize(pieces.bytes()))?
                }
            },
            DrainTo::Whole(_) | DrainTo::Local(_) | DrainTo::Part => {
                writeln!(text, "  keeps the array in memory")?
            }
        }
    }
    Ok(())
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
