//! The neutral graph that every kind of lazy value fills in order to be drawn.

use std::panic::Location;

use super::text::{abridged, source_line};
use crate::types::Origin;

/// What one box shows at most.
const MOST_CHARACTERS: usize = 48;
const MOST_LINES: usize = 8;

/// Boxes of any number. Each comes after its inputs.
#[derive(Clone, Debug, Default)]
pub(crate) struct Diagram {
    pub(super) cards: Vec<Card>,
}

/// One operation or stage.
#[derive(Clone, Debug)]
pub(crate) struct Card {
    pub(crate) role: Role,
    pub(crate) title: String,
    pub(crate) details: Vec<String>,
    /// Cards with the same role, title and place are repeats of one another.
    pub(crate) place: Option<&'static Location<'static>>,
    pub(crate) inputs: Vec<usize>,
}

/// What decides a card's colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Input,
    /// It works on its input piece by piece.
    Step,
    /// It needs all of its input.
    Gather,
    Output,
    /// It stands for several others, or for what is not known.
    Summary,
}

impl Diagram {
    /// The diagram that `fill` makes.
    pub(crate) fn of(fill: impl FnOnce(&mut Self)) -> Self {
        let mut diagram = Self::default();
        fill(&mut diagram);
        diagram
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.cards.is_empty()
    }

    /// Gives the number by which later cards name this one as an input.
    pub(crate) fn add(&mut self, card: Card) -> usize {
        debug_assert!(card.inputs.iter().all(|&input| input < self.cards.len()));
        self.cards.push(card);
        self.cards.len() - 1
    }

    /// Adds a card that follows all those which nothing else follows.
    pub(crate) fn conclude(&mut self, card: Card) -> usize {
        let mut is_last = vec![true; self.cards.len()];
        self.cards.iter().flat_map(|it| &it.inputs).for_each(|&input| is_last[input] = false);
        self.add(card.after((0..is_last.len()).filter(|&at| is_last[at])))
    }
}

impl Card {
    pub(crate) fn new(role: Role, title: impl Into<String>) -> Self {
        Self { role, title: title.into(), details: Vec::new(), place: None, inputs: Vec::new() }
    }

    /// The card of a call in the user's program.
    pub(crate) fn of(role: Role, origin: Origin) -> Self {
        Self { place: Some(origin.place), ..Self::new(role, origin.operation) }
    }

    /// Adds a line under the title.
    pub(crate) fn detail(mut self, line: impl Into<String>) -> Self {
        self.details.push(line.into());
        self
    }

    pub(crate) fn after(mut self, inputs: impl IntoIterator<Item = usize>) -> Self {
        self.inputs.extend(inputs);
        self
    }

    /// The title and what is under it, cut to size.
    pub(super) fn lines(&self) -> Vec<String> {
        let more = (self.details.len() > MOST_LINES).then(|| "…".to_owned());
        let details = self.details.iter().take(MOST_LINES).filter(|it| !it.is_empty()).cloned();
        let lines = [self.title.clone()].into_iter().chain(details).chain(more);
        let lines = lines.chain(self.place.and_then(source_line));
        lines.map(|line| abridged(&line, MOST_CHARACTERS)).collect()
    }
}

impl Role {
    /// The fill and the outline.
    pub(super) fn colours(self) -> [&'static str; 2] {
        match self {
            Self::Input => ["#e3f1fb", "#3b86c4"],
            Self::Step => ["#ffffff", "#8794a3"],
            Self::Gather => ["#fdf0dc", "#d08a1e"],
            Self::Output => ["#e2f4e8", "#35955b"],
            Self::Summary => ["#efeafa", "#8066c4"],
        }
    }
}
