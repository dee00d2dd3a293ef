//! Distinct values and quantiles, which are gathered beside the main table, a column each.
//!
//! They share memory. Where they are too many for that, their columns are stored in bands, and the
//! bands gathered one after another.

use std::ops::Range;
use std::sync::Arc;

use arrow_schema::Schema;

use super::grouper::{Content, Grouper};
use super::intake::Round;
use super::quantiles::Ranker;
use crate::io::rows::{Consumer, Drain, Emit, Parts, Sizes, Spread, Task};
use crate::kernel::rows::aggregate::{Deferred, Recipe};
use crate::stage::rows::{Room, Rounds};
use crate::store::{Exchange, Scatterer};
use crate::types::pile::Share;
use crate::types::{Batch, Result};

/// With less, a side's runs would be mostly bookkeeping.
const LEAST_SIDE_BYTES: usize = 256 << 10;
/// As many as this share any limit.
const LEAST_SIDES: usize = 4;
/// A stored band is this wide at most, so that each of its sides gets batches of many rows.
const MOST_STORED_SIDES: usize = 16;

pub(super) enum Sides {
    Together(Band),
    Stored(Store),
}

impl Sides {
    /// `sizes` is what they have in all.
    pub(super) fn new(
        input: &Schema,
        keys: &[usize],
        deferred: &[Deferred],
        room: &Room,
        sizes: Sizes,
    ) -> Result<Self> {
        let most = (sizes.task_bytes / LEAST_SIDE_BYTES).max(LEAST_SIDES);
        if deferred.len() <= most {
            let columns = deferred.iter().map(|it| it.column);
            return Band::new(input, keys, columns.zip(deferred), room, sizes).map(Self::Together);
        }
        let (width, file) = (most.min(MOST_STORED_SIDES), Exchange::new(&room.spill, 1));
        let bands = deferred.chunks(width);
        let columns =
            bands.map(|band| keys.iter().copied().chain(band.iter().map(|it| it.column)).collect());
        let columns: Vec<Vec<usize>> = columns.collect();
        Ok(Self::Stored(Store {
            exchanges: columns.iter().map(|_| file.sibling(1)).collect(),
            run_bytes: (sizes.task_bytes / (columns.len() + 4)).min(sizes.batch_bytes),
            input: input.clone(),
            keys: keys.len(),
            columns,
            width,
            room: room.clone(),
            sizes,
        }))
    }

    /// Adds their results to the states of `main`, whose recipe defers them.
    pub(super) fn feed(&self, main: &Arc<Grouper>, rounds: &dyn Rounds) -> Result<()> {
        let store = match self {
            Self::Together(band) => return band.feed(&main.recipe.deferred, main, rounds),
            Self::Stored(store) => store,
        };
        let (keys, sizes) = (Vec::from_iter(0..store.keys), store.room.sizes);
        let bands = main.recipe.deferred.chunks(store.width).zip(&store.columns);
        for ((deferred, columns), exchange) in bands.zip(store.exchanges.iter().cloned()) {
            let (input, placed) = (store.input.project(columns)?, (store.keys..).zip(deferred));
            let band = Arc::new(Band::new(&input, &keys, placed, &store.room, store.sizes)?);
            let spans = exchange.spans(0, Share { bytes: sizes.part_bytes, row_bytes: 1 })?;
            rounds.run(Arc::new(StoredBand { exchange, spans, sizes }), band.clone())?;
            band.feed(deferred, main, rounds)?;
        }
        Ok(())
    }
}

impl Drain for Sides {
    fn heap_bytes(&self) -> usize {
        match self {
            Self::Together(band) => band.heap_bytes(),
            Self::Stored(Store { columns, run_bytes, .. }) => {
                columns.len() * run_bytes + Scatterer::heap_bytes(*run_bytes)
            }
        }
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn open<'a>(&'a self, task: Task<'a>) -> Result<Box<dyn Consumer + 'a>> {
        let store = match self {
            Self::Together(band) => return band.open(task),
            Self::Stored(store) => store,
        };
        let each = store.columns.iter().zip(&store.exchanges).map(|(columns, exchange)| {
            let outlet = Outlet(Scatterer::new(exchange, task, store.run_bytes));
            (&columns[..], Box::new(outlet) as Box<dyn Consumer>)
        });
        Ok(Box::new(Dealer(each.collect())))
    }
}

/// Sides that take rows at the same time, each with the columns that it reads: the keys, then its own.
pub(super) struct Band(Vec<(Vec<usize>, Side)>);

enum Side {
    /// Groups by the keys and the column together.
    Distinct(Round),
    Ranked(Arc<Ranker>),
}

impl Side {
    fn drain(&self) -> &dyn Drain {
        match self {
            Self::Distinct(round) => round,
            Self::Ranked(ranker) => &**ranker,
        }
    }
}

impl Band {
    /// Each of `deferred` comes with the place of its column in `input`.
    fn new<'a>(
        input: &Schema,
        keys: &[usize],
        deferred: impl Iterator<Item = (usize, &'a Deferred)>,
        room: &Room,
        sizes: Sizes,
    ) -> Result<Self> {
        let (deferred, mut sides) = (Vec::from_iter(deferred), Vec::<(Vec<usize>, Side)>::new());
        let share = Sizes { task_bytes: sizes.task_bytes / deferred.len().max(1), ..sizes };
        for (column, Deferred { quantiles, .. }) in deferred {
            let columns = [keys, &[column]].concat();
            let input = input.project(&columns)?;
            let side = if quantiles.is_empty() {
                let pairs = Recipe::new(&input, &Vec::from_iter(0..columns.len()), &[])?;
                Side::Distinct(Round::new(&Grouper::new(pairs, room, share)?, Content::Input))
            } else {
                let sibling = sides.iter().find_map(|(_, side)| match side {
                    Side::Ranked(ranker) => Some(&**ranker),
                    Side::Distinct(_) => None,
                });
                Side::Ranked(Arc::new(Ranker::new(&input, quantiles, room, share, sibling)?))
            };
            sides.push((columns, side));
        }
        Ok(Self(sides))
    }

    fn feed(&self, deferred: &[Deferred], main: &Arc<Grouper>, rounds: &dyn Rounds) -> Result<()> {
        for ((_, side), deferred) in self.0.iter().zip(deferred) {
            let parts = match side {
                Side::Distinct(round) => round.grouper().finish(rounds)?,
                Side::Ranked(ranker) => ranker.finish(rounds)?,
            };
            rounds.run(parts, Arc::new(Round::new(main, Content::Fed(deferred.states.clone()))))?;
        }
        Ok(())
    }
}

impl Drain for Band {
    fn heap_bytes(&self) -> usize {
        self.0.iter().map(|(_, side)| side.drain().heap_bytes()).sum()
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn open<'a>(&'a self, task: Task<'a>) -> Result<Box<dyn Consumer + 'a>> {
        let each =
            self.0.iter().map(|(columns, side)| Ok((&columns[..], side.drain().open(task)?)));
        Ok(Box::new(Dealer(each.collect::<Result<_>>()?)))
    }
}

/// Gives several consumers some columns each.
struct Dealer<'a>(Vec<(&'a [usize], Box<dyn Consumer + 'a>)>);

impl Consumer for Dealer<'_> {
    fn push(&mut self, batch: Batch) -> Result<()> {
        self.0.iter_mut().try_for_each(|(columns, consumer)| consumer.push(batch.project(columns)))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.0.into_iter().try_for_each(|(_, consumer)| consumer.finish())
    }
}

/// The rows of bands that wait for their turn.
pub(super) struct Store {
    input: Schema,
    /// How many keys each band starts with, and how many sides it has unless it is the last.
    keys: usize,
    width: usize,
    /// Both have one a band.
    columns: Vec<Vec<usize>>,
    exchanges: Vec<Arc<Exchange>>,
    run_bytes: usize,
    room: Room,
    sizes: Sizes,
}

struct Outlet<'a>(Scatterer<'a>);

impl Consumer for Outlet<'_> {
    fn push(&mut self, batch: Batch) -> Result<()> {
        self.0.push(batch, &[])
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.0.finish()
    }
}

struct StoredBand {
    exchange: Arc<Exchange>,
    spans: Vec<Range<usize>>,
    sizes: Sizes,
}

impl Parts for StoredBand {
    fn count(&self) -> usize {
        self.spans.len()
    }

    fn heap_bytes(&self) -> usize {
        4 * self.sizes.batch_bytes
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn read(&self, task: Task, emit: Emit) -> Result<()> {
        let runs = self.spans[task.number].clone();
        self.exchange.read_batches(runs, 0, self.sizes.batch_bytes, emit)
    }
}
