//! Fragments of HTML for notebooks. They carry their own styles, and take the page's colour of text.

use std::io::Write;

use super::text::{Markup, abridged, grouped};

const MOST_CHARACTERS: usize = 100;
const CELL: &str = "padding:3px 10px;border:0;border-bottom:1px solid #8884;white-space:pre";
/// In pixels: the side of the longest axis, and the least of any.
const LONGEST_SIDE: f64 = 170.0;
const SHORTEST_SIDE: f64 = 22.0;

/// Prints `html`, which is one line, as evcxr asks.
pub(crate) fn show_in_notebook(html: &str) {
    // There is nowhere to tell of a closed output.
    let _ = writeln!(std::io::stdout(), "EVCXR_BEGIN_CONTENT text/html\n{html}\nEVCXR_END_CONTENT");
}

/// A heading over `parts`, which are HTML and stand side by side.
pub(crate) fn view(title: &str, note: &str, parts: &[String]) -> String {
    format!(
        r#"<div style="font:13px system-ui,sans-serif;margin:12px 0"><div style="margin-bottom:6px"><b>{}</b> <span style="opacity:.65">{}</span></div><div style="display:flex;flex-wrap:wrap;gap:12px 28px;align-items:flex-start;overflow-x:auto">{}</div></div>"#,
        Markup(&abridged(title, MOST_CHARACTERS)),
        Markup(note),
        parts.concat()
    )
}

/// Each column is its cells from the top, and whether it holds numbers. The first `heads` rows are
/// headings.
pub(crate) fn table(columns: &[(Vec<String>, bool)], heads: usize) -> String {
    let mut html = String::from(
        r#"<table style="border-collapse:collapse;font:inherit;font-variant-numeric:tabular-nums">"#,
    );
    for row in 0..columns.first().map_or(0, |column| column.0.len()) {
        html += "<tr>";
        for (cells, is_number) in columns {
            let (tag, look) = match row {
                _ if row >= heads => ("td", ""),
                0 => ("th", ""),
                _ => ("th", ";font-weight:normal;opacity:.65"),
            };
            let side = if *is_number { "right" } else { "left" };
            let text = abridged(&cells[row], MOST_CHARACTERS);
            html += &format!(
                r#"<{tag} style="{CELL};text-align:{side}{look}">{}</{tag}>"#,
                Markup(&text)
            );
        }
        html += "</tr>";
    }
    html + "</table>"
}

/// A table of text under one row of headings, or nothing if it has no rows.
pub(crate) fn listing<const N: usize>(
    heads: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut columns = heads.map(|head| (vec![head.to_owned()], false));
    for row in rows {
        columns.iter_mut().zip(row).for_each(|(column, cell)| column.0.push(cell));
    }
    if columns[0].0.len() > 1 { table(&columns, 1) } else { String::new() }
}

/// An axis of a drawn array.
pub(crate) struct Side {
    pub(crate) name: String,
    /// Not zero.
    pub(crate) len: usize,
    /// Where some or all of its chunks begin.
    pub(crate) cuts: Vec<usize>,
}

/// A bar, a rectangle or a box for one to three axes, cut into chunks.
pub(crate) fn chunk_grid(sides: &[Side]) -> String {
    let longest = sides.iter().map(|side| side.len).max().unwrap_or(1) as f64;
    let side = |from_end: usize| sides.len().checked_sub(from_end).map(|at| &sides[at]);
    // A square root keeps a short axis visible beside a long one.
    let pixels = |it: &Side| (LONGEST_SIDE * (it.len as f64 / longest).sqrt()).max(SHORTEST_SIDE);
    let [width, height] = [1, 2].map(|at| side(at).map_or(SHORTEST_SIDE, pixels));
    let depth = side(3).map_or(0.0, pixels) * 0.45;
    let cuts = |from_end, extent: f64| {
        let own = side(from_end).into_iter();
        own.flat_map(move |it| it.cuts.iter().map(move |&cut| extent * cut as f64 / it.len as f64))
    };
    let mut lines = String::new();
    lines.extend(cuts(1, width).map(|x| format!("M{x:.1} {height:.1}V0l{depth:.1} -{depth:.1}")));
    lines.extend(cuts(2, height).map(|y| format!("M0 {y:.1}H{width:.1}l{depth:.1} -{depth:.1}")));
    lines.extend(cuts(3, depth).map(|z| format!("M{z:.1} -{z:.1}h{width:.1}v{height:.1}")));
    let label = |from_end, place: String| {
        side(from_end).map_or_else(String::new, |it| {
            let text = format!("{} {}", abridged(&it.name, 12), grouped(it.len));
            format!(r#"<text transform="{place}">{}</text>"#, Markup(text.trim_start()))
        })
    };
    let labels = [
        label(1, format!("translate({:.1} {:.1})", width / 2.0, height + 15.0)),
        label(2, format!("translate(-7 {:.1}) rotate(-90)", height / 2.0)),
        label(
            3,
            format!("translate({:.1} -{:.1}) rotate(-45)", depth / 2.0 - 6.0, depth / 2.0 + 6.0),
        ),
    ];
    format!(
        r##"<svg width="{:.0}" height="{:.0}" style="overflow:visible"><g transform="translate(28 {:.1})"><g stroke="#2f6fa8" stroke-linejoin="round"><path d="M0 0l{depth:.1} -{depth:.1}h{width:.1}v{height:.1}l-{depth:.1} {depth:.1}z" fill="#9fc8ea"/><path d="M0 0h{width:.1}v{height:.1}H0z" fill="#cde4f7"/><path d="{lines}" fill="none" stroke-width=".6"/></g><g fill="currentColor" font-size="11" text-anchor="middle">{}</g></g></svg>"##,
        width + depth + 48.0,
        height + depth + 36.0,
        depth + 14.0,
        labels.concat()
    )
}
