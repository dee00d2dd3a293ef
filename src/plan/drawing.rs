//! A plan as a picture: its stages, and the files that they read and write.

use foldhash::HashMap;

use super::explain::{MOST_SOURCES, outputs, write_work};
use super::{Plan, Step, Work};
use crate::picture::text::counted;
use crate::picture::{Card, Diagram, Role};
use crate::types::{ByteSize, Tuple};

impl Plan {
    pub(crate) fn draw(&self, diagram: &mut Diagram) {
        let (mut stages, mut files) = (Vec::new(), HashMap::default());
        for step in &self.steps {
            let (mut sources, mut written) = (Vec::new(), Vec::new());
            if let Work::Pass(pass) = &step.work {
                pass.feeds.iter().for_each(|it| it.supply.sources(&mut sources, MOST_SOURCES + 1));
                written.extend(outputs(pass));
            }
            sources.iter_mut().skip(MOST_SOURCES).for_each(|name| *name = "more files");
            let read = |name| {
                let card = || Card::new(Role::Input, "read").detail(name);
                *files.entry(name).or_insert_with(|| diagram.add(card()))
            };
            let card = step.card().after(sources.into_iter().map(read));
            let stage = diagram.add(card.after(step.after.iter().map(|&it| stages[it])));
            for name in written {
                diagram.add(Card::new(Role::Output, "write").detail(name).after([stage]));
            }
            stages.push(stage);
        }
    }
}

impl Step {
    fn card(&self) -> Card {
        let (tasks, bytes) = (counted(self.stage().tasks(), "task"), ByteSize(self.task_bytes()));
        let role = if matches!(self.work, Work::Pass(_)) { Role::Step } else { Role::Gather };
        let card = Card { title: self.outline().to_string(), ..Card::of(role, self.origin) };
        let card = card.detail(format!("{tasks} of {bytes}"));
        let Work::Pass(pass) = &self.work else { return card };
        let card = card.detail(format!("one pass over {}", Tuple(&pass.tiles.shape)));
        let card = card.detail(format!("in tiles of {}", Tuple(&pass.tiles.spans())));
        let mut work = String::new();
        write_work(&mut work, pass).expect("writing to a string cannot fail");
        work.lines().map(str::trim).fold(card, Card::detail)
    }
}
