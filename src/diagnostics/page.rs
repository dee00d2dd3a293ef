//! The one page that is both the report and the dashboard.
//!
//! Names reach it only as JSON, which its script sets as text. Its policy lets nothing run but that
//! script, and nothing load but, when it is live, the state from its own server.

use std::hash::{BuildHasher, RandomState};

use serde_json::{Value, json};

use super::history::{Lane, Snapshot};
use crate::picture::svg;

pub(super) fn html(state: &str, is_live: bool) -> String {
    let nonce = [0, 1].map(|half| format!("{:016x}", RandomState::new().hash_one(half))).concat();
    let policy = format!(
        "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; img-src data:; connect-src {}; base-uri 'none'; form-action 'none'",
        if is_live { "'self'" } else { "'none'" }
    );
    format!(
        include_str!("page/page.html"),
        policy = policy,
        nonce = nonce,
        kind = if is_live { "dashboard" } else { "report" },
        style = include_str!("page/page.css"),
        // In JSON, `<` occurs only inside strings. Without it, none can end the element.
        state = state.replace('<', "\\u003c"),
        script = include_str!("page/page.js"),
    )
}

/// Times are in microseconds, and sizes in bytes.
pub(super) fn state(seen: &Snapshot) -> String {
    let stages = seen.stages.iter().map(|stage| {
        let (key, traffic) = (&stage.key, stage.traffic);
        json!({
            "name": key.name, "line": key.line, "subject": key.subject,
            "tasks": stage.tasks, "done": stage.done, "busy": micros(stage.busy),
            "moved": [traffic.read, traffic.written, traffic.spilled],
        })
    });
    let plans = seen.plans.iter().map(|plan| {
        let (diagram, picture) = &*plan.drawing;
        let picture = picture.get_or_init(|| svg(&[("", diagram)]));
        json!({"began": micros(plan.began), "lasted": micros(plan.lasted), "svg": picture})
    });
    let slots = &seen.timeline.slots;
    let moved = [0, 1, 2]
        .map(|kind| Value::from_iter(slots.iter().map(|it| it.moved[kind].round() as u64)));
    let state = json!({
        "now": micros(seen.now), "running": seen.is_running, "failure": seen.failure,
        "threads": seen.threads, "limit": seen.limit, "reserved": seen.timeline.reserved,
        "slot": micros(seen.timeline.slot_length()), "moved": moved,
        "memory": Value::from_iter(slots.iter().map(|it| it.most_reserved)),
        "stages": Value::from_iter(stages), "plans": Value::from_iter(plans),
        "lanes": Value::from_iter(seen.lanes.iter().map(lane)),
    });
    state.to_string()
}

/// Its spans are one flat list, five numbers each.
fn lane(lane: &Lane) -> Value {
    let spans = lane.spans.iter().flat_map(|it| -> [Value; 5] {
        [
            micros(it.start).into(),
            micros(it.end).into(),
            it.stage.into(),
            it.tasks.into(),
            micros(it.busy).into(),
        ]
    });
    let mut value =
        json!({"name": lane.name, "running": lane.running(), "since": micros(lane.since)});
    value["spans"] = Value::from_iter(spans);
    value
}

fn micros(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e3
}
