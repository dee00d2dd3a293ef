//! Diagrams in Graphviz's DOT language.

use super::Diagram;

/// One cluster for each titled diagram, which must be folded.
pub(super) fn dot(panels: &[(&str, &Diagram)]) -> String {
    let mut text = String::from("digraph ndtile {\n  fontname=\"sans-serif\"\n");
    text += "  node [shape=box, style=\"rounded,filled\", fontname=\"sans-serif\", fontsize=11]\n";
    for (panel, (title, diagram)) in panels.iter().enumerate() {
        text += &format!("  subgraph cluster_{panel} {{\n    label=\"{title}\"\n");
        for (at, card) in diagram.cards.iter().enumerate() {
            let label = Vec::from_iter(card.lines().iter().map(|it| quoted(it))).join("\\n");
            let [fill, line] = card.role.colours();
            text += &format!(
                "    n{panel}_{at} [label=\"{label}\", fillcolor=\"{fill}\", color=\"{line}\"]\n"
            );
            text.extend(
                card.inputs.iter().map(|it| format!("    n{panel}_{it} -> n{panel}_{at}\n")),
            );
        }
        text += "  }\n";
    }
    text + "}\n"
}

/// Graphviz reads escapes and HTML entities in a quoted label.
fn quoted(line: &str) -> String {
    line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
