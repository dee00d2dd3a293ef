//! Calls as pictures: one card a call as written, and one a place in the program as planned.

use foldhash::{HashMap, HashSet};

use super::ledger::Ledger;
use super::summary::Places;
use super::{Work, early_results};
use crate::compute::{Requests, Runtime};
use crate::graph::drawing::Drawn;
use crate::picture::text::counted;
use crate::picture::{Card, Diagram, Role};
use crate::schedule::Outline;
use crate::types::Result;

impl Requests {
    pub(in crate::compute) fn draw(
        mut self,
        runtime: &Runtime,
        written: &mut Diagram,
        planned: &mut Diagram,
    ) -> Result<()> {
        let mut ledger = Ledger::default();
        ledger.add(std::mem::take(&mut self.calls), false)?;
        let (mut drawn, mut cards) = (Drawn::on(written), HashMap::default());
        self.parts().for_each(|part| _ = part.draw([], &mut drawn));
        for (id, work) in ledger.works() {
            let card = work.draw(ledger.inputs(id).iter().map(|input| cards[input]), &mut drawn);
            cards.insert(id, card);
        }

        let early = early_results(&ledger, runtime);
        let first = format!("{} computed first", early.len());
        let later = format!("{} when needed", ledger.readers.saturating_sub(early.len()));
        early.into_iter().for_each(|(_, work)| self.push_work(work));
        self.draw_parts(runtime, planned)?;
        let card = Card::new(Role::Gather, "arguments").detail(first).detail(later);
        let arguments = (ledger.readers > 0).then(|| planned.conclude(card));
        let places = Places::of(&ledger);
        let parts = HashSet::from_iter(ledger.works().filter(|it| it.1.is_part()).map(|it| it.0));
        let readers =
            ledger.works().filter(|it| ledger.inputs(it.0).iter().any(|it| parts.contains(it)));
        let readers =
            HashSet::from_iter(readers.filter_map(|it| places.get(it.0).map(usize::from)));
        draw_places(
            &places.outlines(&ledger),
            |place| arguments.filter(|_| readers.contains(&place)),
            planned,
        );
        Ok(())
    }
}

impl Work {
    fn is_part(&self) -> bool {
        !matches!(self, Self::Call(_) | Self::Future(_))
    }

    fn draw(&self, inputs: impl IntoIterator<Item = usize>, drawn: &mut Drawn) -> usize {
        match self {
            Self::Call(call) => {
                drawn.diagram.add(Card::of(Role::Step, call.label().origin).after(inputs))
            }
            Self::Future(_) => drawn.diagram.add(Card::new(Role::Input, "future")),
            Self::Array(root) => drawn.array(root),
            #[cfg(feature = "tables")]
            Self::Table(root) => drawn.table(root),
            #[cfg(feature = "bags")]
            Self::Bag(root) => root.draw(drawn),
        }
    }
}

/// `source` gives the card, if any, that a place follows besides other places.
pub(super) fn draw_places(
    places: &[Outline],
    source: impl Fn(usize) -> Option<usize>,
    diagram: &mut Diagram,
) {
    let mut cards = Vec::new();
    for (number, place) in places.iter().enumerate() {
        let card = Card::of(Role::Step, place.origin).detail(counted(place.tasks, "call"));
        cards.push(
            diagram.add(card.after(place.after.iter().map(|&it| cards[it])).after(source(number))),
        );
    }
}
