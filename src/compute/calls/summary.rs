//! Calls by their place in the program: in words, and as stages for observers.

use std::fmt::Write;
use std::sync::Arc;

use foldhash::HashMap;

use super::Work;
use super::ledger::{Id, Ledger};
use crate::schedule::calls::{Effort, Label, MOST_STAGES, Seat};
use crate::schedule::{Outline, Watch};
use crate::types::Origin;

/// The places of the calls, with inputs first. The last of too many stands for all the rest.
#[derive(Default)]
pub(super) struct Places {
    /// Each with the number of its calls.
    labels: Vec<(Label, usize)>,
    /// That of each entry that is a call.
    by_id: Vec<Option<u8>>,
}

impl Places {
    pub(super) fn of(ledger: &Ledger) -> Self {
        let (mut places, mut known) = (Self::default(), HashMap::default());
        for (id, work) in ledger.works().filter(|(_, work)| matches!(work, Work::Call(_))) {
            let (mut label, next) = (work.label(), places.labels.len());
            let key = (label.origin.operation, label.origin.place);
            let place = *known.entry(key).or_insert(next.min(MOST_STAGES - 1));
            if place == next {
                label.origin.operation = if next < MOST_STAGES - 1 { key.0 } else { "other calls" };
                places.labels.push((label, 0));
            }
            places.labels[place].1 += 1;
            places.by_id.resize(id as usize, None);
            places.by_id.push(Some(place as u8));
        }
        places
    }

    pub(super) fn get(&self, id: Id) -> Option<u8> {
        *self.by_id.get(id as usize)?
    }

    pub(super) fn seat(&self, id: Id, watch: Option<&Arc<Watch>>) -> Seat {
        let seat = |stage| Seat { rank: 0, watch: watch.cloned(), stage };
        self.get(id).map(seat).unwrap_or_default()
    }

    pub(super) fn outlines(&self, ledger: &Ledger) -> Vec<Outline> {
        let mut uses = [0u64; MOST_STAGES];
        for (id, place) in (0..).zip(&self.by_id).filter_map(|(id, it)| Some((id, (*it)?))) {
            let inputs = ledger.inputs(id).iter().filter_map(|&input| self.get(input));
            inputs.for_each(|input| uses[usize::from(place)] |= 1 << input);
        }
        let outline = |(place, &(label, tasks)): (usize, &(Label, usize))| Outline {
            tasks,
            after: (0..place).filter(|earlier| uses[place] >> earlier & 1 == 1).collect(),
            ..Outline::new(label.origin, "")
        };
        self.labels.iter().enumerate().map(outline).collect()
    }
}

pub(super) fn describe(ledger: &Ledger, early: &[(Id, Work)]) -> String {
    let labels = Places::of(ledger).labels;
    let calls: usize = labels.iter().map(|(_, count)| count).sum();
    let futures = ledger.works().filter(|(_, work)| matches!(work, Work::Future(_))).count();
    let parts = ledger.works().count() - calls - futures;
    let mut text = format!("calls: {calls}, with a longest chain of {}\n", ledger.longest_chain());
    for (Label { origin: Origin { operation, place }, effort }, count) in labels {
        let waiting = if effort == Effort::Waits { ", waiting" } else { "" };
        _ = writeln!(
            text,
            "  {count} of {operation} at {}:{}{waiting}",
            place.file(),
            place.line()
        );
    }
    let counts = [
        ("arguments computed as they are needed", parts - early.len()),
        ("futures awaited", futures),
    ];
    for (what, count) in counts.into_iter().filter(|it| it.1 > 0) {
        _ = writeln!(text, "  {what}: {count}");
    }
    text
}
