//! A query in words, and as a picture.

use super::lower;
use crate::graph::rows::{Cut, RowOp};
use crate::io::rows::Sizes;
use crate::optimize::rows::{Query, Step};
use crate::picture::text::wrapped;
use crate::picture::{Card, Diagram, Role};
use crate::types::ByteSize;

/// Longer lists are cut short.
const MOST_STEPS: usize = 200;
const MOST_NAMES: usize = 8;

pub(crate) fn explain(query: &Query, room: usize) -> String {
    let users = query.count_users();
    let shown = Vec::from_iter((0..users.len()).filter(|&step| users[step] > 0));
    let label = |step: usize| shown.partition_point(|&it| it < step) + 1;
    let mut lines = Vec::new();
    for &number in shown.iter().take(MOST_STEPS) {
        let step = &query.steps[number];
        let mut line = format!("step {}: {}", label(number), describe(step));
        for (input, edge) in step.inputs.iter().enumerate().take(MOST_NAMES) {
            let is_gathered =
                lower::gathers(&step.op) && input == lower::built_input(query, number);
            line += &format!(
                ", {} {}",
                if is_gathered { "gathering" } else { "streaming" },
                label(edge.from)
            );
            if !edge.filters.is_empty() {
                line += &format!(" where {}", list(edge.filters.iter()));
            }
        }
        lines.push(line);
    }
    if shown.len() > MOST_STEPS {
        lines.push(format!("... and {} more steps", shown.len() - MOST_STEPS));
    }
    let (part, kept) =
        (ByteSize(Sizes::for_columns(room, query.width()).part_bytes), ByteSize(room / 4));
    lines.push(format!("memory: partitions of about {part}, of a limit of {}", ByteSize(room)));
    lines.push(format!("spill: what is gathered beyond {kept}\n"));
    lines.join("\n")
}

pub(crate) fn draw(query: &Query, diagram: &mut Diagram) {
    let (users, mut cards) = (query.count_users(), vec![0; query.steps.len()]);
    for (number, step) in query.steps.iter().enumerate().filter(|(at, _)| users[*at] > 0) {
        let role = match step.op {
            RowOp::Write(_) => Role::Output,
            _ if step.inputs.is_empty() => Role::Input,
            _ if lower::gathers(&step.op) => Role::Gather,
            _ => Role::Step,
        };
        let filters = step.inputs.iter().filter(|edge| !edge.filters.is_empty());
        let filters = filters.map(|edge| format!("of rows where {}", list(edge.filters.iter())));
        let details = [describe(step)].into_iter().chain(filters).flat_map(|it| wrapped(&it));
        let mut card = Card { details: details.collect(), ..Card::of(role, step.origin) };
        if matches!(step.op, RowOp::Select(_)) {
            card.title = "select".into();
        }
        cards[number] = diagram.add(card.after(step.inputs.iter().map(|edge| cards[edge.from])));
    }
}

fn describe(step: &Step) -> String {
    let columns = || list(step.schema.fields().iter().map(|field| field.name()));
    match &step.op {
        RowOp::Read(source) => {
            let mut text = format!("read {} of {}", columns(), source.name());
            if !step.conditions.is_empty() {
                text +=
                    &format!(", skipping by {}", list(step.conditions.iter().map(|it| &it.column)));
            }
            text + &step.wanted_rows.map_or_else(String::new, |rows| format!(", {rows} rows"))
        }
        RowOp::Convert(_) | RowOp::Expand(_) => format!("compute the arrays {}", columns()),
        RowOp::Select(_) => format!("select {}", columns()),
        RowOp::Filter(term) => format!("filter by {term}"),
        RowOp::Window(added) => {
            format!("add the running columns {}", list(added.iter().map(|it| &it.name)))
        }
        RowOp::Apply(..) => "map partitions".into(),
        RowOp::Concat => "concatenate".into(),
        RowOp::Cut(Cut::Head(rows)) => format!("keep the first {rows} rows"),
        RowOp::Cut(Cut::Tail(rows)) => format!("keep the last {rows} rows"),
        RowOp::Cut(Cut::Partitions(count)) => format!("cut into {count} partitions"),
        RowOp::Aggregate { keys, outputs } => {
            format!(
                "aggregate {} by {}",
                list(outputs.iter().map(|it| &it.name)),
                list(keys.iter())
            )
        }
        RowOp::Sweep { keys, lags: None } => format!("keep the first row by {}", list(keys.iter())),
        RowOp::Sweep { keys, lags: Some(added) } => {
            let added = list(added.iter().map(|it| &it.name));
            format!("add the running columns {added} by {}", list(keys.iter()))
        }
        RowOp::Sort { keys, limit } => {
            let top = limit.map_or_else(String::new, |rows| format!(", {rows} rows"));
            format!("sort by {}{top}", list(keys.iter().map(|key| &key.column)))
        }
        RowOp::Join { kind, keys } => {
            format!("{} join on {}", format!("{kind:?}").to_lowercase(), list(keys[0].iter()))
        }
        RowOp::Write(target) => format!("write {}", target.name()),
    }
}

fn list(items: impl ExactSizeIterator<Item = impl ToString>) -> String {
    let more = items.len().checked_sub(MOST_NAMES + 1).map(|rest| format!("{} more", rest + 1));
    let shown = items.take(MOST_NAMES).map(|item| item.to_string().replace('\0', "#")).chain(more);
    format!("({})", Vec::from_iter(shown).join(", "))
}
