//! Folds a graph of any size until it can be read, in time that is about linear in its size.
//!
//! Each way of folding puts the cards in groups, which are numbered so that inputs come first.

use std::hash::Hash;

use foldhash::HashMap;

use super::text::{counted, grouped};
use super::{Card, Diagram, Role};

const MOST_BOXES: usize = 48;
/// The rows that all arrows cross together. The layout's time grows faster than this.
const MOST_CROSSED_ROWS: usize = 300;
/// The operations that a box of several kinds names.
const MOST_NAMED: usize = 5;

/// The inputs of each card or group.
type Edges = Vec<Vec<usize>>;

impl Diagram {
    /// Unless it is small: repeats side by side become one box; failing that, so does each loop;
    /// and failing that, runs of consecutive boxes do.
    pub(crate) fn folded(&self) -> Self {
        let key = |at: usize| (self.cards[at].role, &self.cards[at].title, self.cards[at].place);
        let mut groups = Vec::from_iter(0..self.cards.len());
        let edges = self.edges(&groups);
        if !fits(&edges) {
            let depths = depths(&edges);
            let mut order = groups.clone();
            order.sort_by_key(|&at| depths[at]);
            let numbers = numbered(order.iter().map(|&at| (depths[at], key(at))));
            order.into_iter().zip(numbers).for_each(|(at, number)| groups[at] = number);
        }
        if !fits(&self.edges(&groups)) {
            let repeats = numbered((0..self.cards.len()).map(key));
            let loops = components(&self.edges(&repeats));
            groups = repeats.into_iter().map(|repeat| loops[repeat]).collect();
        }
        while let edges = self.edges(&groups)
            && !fits(&edges)
        {
            let runs = MOST_BOXES.min(edges.len()) / 2;
            groups.iter_mut().for_each(|group| *group = *group * runs / edges.len());
        }
        let edges = self.edges(&groups);
        let mut members = vec![Vec::new(); edges.len()];
        self.cards.iter().zip(groups).for_each(|(card, group)| members[group].push(card));
        let cards = members.iter().zip(edges).map(|(it, inputs)| Card { inputs, ..summary(it) });
        Self { cards: cards.collect() }
    }

    fn edges(&self, groups: &[usize]) -> Edges {
        let mut edges = vec![Vec::new(); groups.iter().max().map_or(0, |last| last + 1)];
        for (card, &group) in self.cards.iter().zip(groups) {
            edges[group].extend(card.inputs.iter().map(|&it| groups[it]).filter(|&it| it != group));
        }
        for inputs in &mut edges {
            inputs.sort_unstable();
            inputs.dedup();
        }
        edges
    }
}

fn fits(edges: &Edges) -> bool {
    edges.len() <= MOST_BOXES && {
        let depths = &depths(edges);
        let rows = |at: usize| edges[at].iter().map(move |&input| depths[at] - depths[input]);
        (0..edges.len()).flat_map(rows).sum::<usize>() <= MOST_CROSSED_ROWS
    }
}

fn depths(edges: &Edges) -> Vec<usize> {
    edges.iter().fold(Vec::new(), |mut depths, inputs| {
        depths.push(inputs.iter().map(|&input| depths[input] + 1).max().unwrap_or(0));
        depths
    })
}

/// Numbers equal keys alike, in the order in which they first come.
fn numbered<K: Eq + Hash>(keys: impl Iterator<Item = K>) -> Vec<usize> {
    let mut numbers = HashMap::default();
    let number = |key| {
        let next = numbers.len();
        *numbers.entry(key).or_insert(next)
    };
    keys.map(number).collect()
}

/// The strongly connected component of each vertex, by Kosaraju's two walks.
fn components(inputs: &Edges) -> Vec<usize> {
    let mut users = vec![Vec::new(); inputs.len()];
    for (user, own) in inputs.iter().enumerate() {
        own.iter().for_each(|&input| users[input].push(user));
    }
    let (mut finished, mut is_seen) = (Vec::new(), vec![false; inputs.len()]);
    let mut path = Vec::from_iter((0..inputs.len()).map(|at| (at, false)));
    while let Some((at, is_left)) = path.pop() {
        if is_left {
            finished.push(at);
        } else if !std::mem::replace(&mut is_seen[at], true) {
            path.push((at, true));
            path.extend(users[at].iter().map(|&user| (user, false)));
        }
    }
    let (mut numbers, mut count) = (vec![usize::MAX; inputs.len()], 0);
    for first in finished.into_iter().rev() {
        let (is_new, mut waiting) = (numbers[first] == usize::MAX, vec![first]);
        while let Some(at) = waiting.pop() {
            if numbers[at] == usize::MAX {
                numbers[at] = count;
                waiting.extend(&inputs[at]);
            }
        }
        count += usize::from(is_new);
    }
    numbers
}

/// One card for `members`, of which there is at least one.
fn summary(members: &[&Card]) -> Card {
    let mut tally: HashMap<&str, usize> = HashMap::default();
    members.iter().for_each(|card| *tally.entry(&card.title).or_default() += 1);
    let mut tally = Vec::from_iter(tally);
    tally.sort_unstable_by_key(|&(title, count)| (std::cmp::Reverse(count), title));
    let repeated = |&(title, count): &(&str, usize)| match count {
        1 => title.to_owned(),
        _ => format!("{title} × {}", grouped(count)),
    };
    let (first, last) = (members[0], members[members.len() - 1]);
    let place = first.place.filter(|_| members.iter().all(|it| it.place == first.place));
    if let [only] = &tally[..] {
        let is_common = |line: &&String| members.iter().all(|it| it.details.contains(line));
        let details = last.details.iter().filter(is_common).cloned().collect();
        return Card { details, place, ..Card::new(first.role, repeated(only)) };
    }
    let more = (tally.len() > MOST_NAMED).then(|| "…".to_owned());
    let details = tally.iter().take(MOST_NAMED).map(repeated).chain(more).collect();
    Card { details, place, ..Card::new(Role::Summary, counted(members.len(), "operation")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dense_graph_of_distinct_cards_folds_to_a_small_acyclic_one() {
        let mut diagram = Diagram::default();
        for at in 0..300 {
            diagram.add(Card::new(Role::Step, at.to_string()).after(0..at));
        }
        let cards = diagram.folded().cards;
        assert!((2..=MOST_BOXES).contains(&cards.len()));
        assert!(cards.iter().enumerate().all(|(at, it)| it.inputs == Vec::from_iter(0..at)));
        let count = |card: &Card| card.title.split(' ').next().unwrap().parse::<usize>().unwrap();
        assert_eq!(cards.iter().map(count).sum::<usize>(), 300);
    }
}
