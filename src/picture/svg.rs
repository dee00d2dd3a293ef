//! Diagrams as SVG. `layout-rs` places the boxes and routes the arrows, and never sees a name.
//!
//! The picture has no style sheet, script or link, so that a page with a strict policy can hold it.

use layout::core::base::Orientation::{LeftToRight, TopToBottom};
use layout::core::format::{ClipHandle, RenderBackend};
use layout::core::geometry::{Point, Position};
use layout::core::style::StyleAttr;
use layout::std_shapes::shapes::{Arrow, Element, ShapeKind};
use layout::topo::layout::VisualGraph;

use super::text::Markup;
use super::{Card, Diagram};

/// In pixels. The font is of fixed width, so that a line's length is known without measuring it.
const TITLE_SIZE: f64 = 13.0;
const DETAIL_SIZE: f64 = 11.0;
const LINE_HEIGHT: f64 = 15.0;
const PADDING: f64 = 10.0;
const GAP: Point = Point { x: 24.0, y: 40.0 };
const HEADING_HEIGHT: f64 = 36.0;
/// A character's width over the font's size.
const ADVANCE: f64 = 0.61;

/// Titled diagrams, which must be folded, side by side.
pub(crate) fn svg(panels: &[(&str, &Diagram)]) -> String {
    let (mut body, mut width, mut height) = (String::new(), 0.0, 0.0f64);
    for (title, diagram) in panels {
        let Panel { shapes, low, high } = Panel::of(diagram);
        let own_width = (high.x - low.x).max(width_of(title, TITLE_SIZE)) + 2.0 * GAP.x;
        let top = if title.is_empty() { PADDING } else { HEADING_HEIGHT + PADDING };
        if width > 0.0 {
            body += &format!(r##"<rect x="{width:.0}" width="1" height="100%" fill="#d5dbe3"/>"##);
        }
        let middle = width + own_width / 2.0;
        body += &format!(
            r##"<text x="{middle:.1}" y="24" font-size="{TITLE_SIZE}" font-weight="bold" fill="#5b6776">{}</text><g transform="translate({:.1} {:.1})">{shapes}</g>"##,
            Markup(title),
            middle - (low.x + high.x) / 2.0,
            top - low.y,
        );
        (width, height) = (width + own_width, height.max(top + high.y - low.y + 2.0 * PADDING));
    }
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0}" height="{height:.0}" viewBox="0 0 {width:.0} {height:.0}" font-family="Menlo, 'DejaVu Sans Mono', Consolas, monospace" text-anchor="middle"><marker id="ndtile-arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" orient="auto"><path d="M0 0L8 4L0 8z" fill="#8794a3"/></marker><rect width="100%" height="100%" fill="#fafbfc"/>{body}</svg>"##
    )
}

/// Characters of the East Asian scripts, and emoji, take two places.
fn width_of(line: &str, size: f64) -> f64 {
    line.chars().map(|c| if c < '\u{2e80}' { 1.0 } else { 2.0 }).sum::<f64>() * size * ADVANCE
}

/// What is drawn of one diagram, and the corners of that.
struct Panel {
    shapes: String,
    low: Point,
    high: Point,
}

impl Panel {
    fn of(diagram: &Diagram) -> Self {
        if diagram.is_empty() {
            return Self { shapes: String::new(), low: Point::zero(), high: Point::zero() };
        }
        let mut graph = VisualGraph::new(TopToBottom);
        // Its check for cycles walks every path, and there may be exponentially many.
        graph.dag.set_validate(false);
        let mut handles = Vec::new();
        for card in &diagram.cards {
            let lines = card.lines();
            let widths = lines[1..].iter().map(|line| width_of(line, DETAIL_SIZE));
            let width = widths.fold(width_of(&lines[0], TITLE_SIZE), f64::max);
            let size =
                Point::new(width + 2.0 * PADDING, lines.len() as f64 * LINE_HEIGHT + PADDING);
            let mut element =
                Element::create(ShapeKind::new_box(""), StyleAttr::simple(), LeftToRight, size);
            element.pos = Position::new(Point::zero(), size, Point::zero(), GAP);
            let handle = graph.add_node(element);
            card.inputs
                .iter()
                .for_each(|&it| graph.add_edge(Arrow::default(), handles[it], handle));
            handles.push(handle);
        }
        let (low, high) = (Point::splat(f64::MAX), Point::splat(f64::MIN));
        let mut panel = Self { shapes: String::new(), low, high };
        graph.do_it(false, false, false, &mut panel);
        for (card, handle) in diagram.cards.iter().zip(handles) {
            panel.draw_card(card, graph.pos(handle).bbox(false));
        }
        panel
    }

    fn cover(&mut self, point: Point) {
        self.low = Point::new(self.low.x.min(point.x), self.low.y.min(point.y));
        self.high = Point::new(self.high.x.max(point.x), self.high.y.max(point.y));
    }

    fn draw_card(&mut self, card: &Card, (low, high): (Point, Point)) {
        self.cover(low);
        self.cover(high);
        let ([fill, stroke], size) = (card.role.colours(), high.sub(low));
        self.shapes += &format!(
            r#"<rect x="{:.1}" y="{:.1}" width="{:.1}" height="{:.1}" rx="6" fill="{fill}" stroke="{stroke}"/>"#,
            low.x, low.y, size.x, size.y
        );
        for (number, line) in card.lines().iter().enumerate() {
            let (font, weight, ink) = match number {
                0 => (TITLE_SIZE, "bold", "#1c2430"),
                _ => (DETAIL_SIZE, "normal", "#4d5968"),
            };
            self.shapes += &format!(
                r#"<text x="{:.1}" y="{:.1}" font-size="{font}" font-weight="{weight}" fill="{ink}">{}</text>"#,
                low.x + size.x / 2.0,
                low.y + (number + 1) as f64 * LINE_HEIGHT + 1.5,
                Markup(line)
            );
        }
    }
}

/// Takes the arrows only.
impl RenderBackend for Panel {
    fn draw_arrow(
        &mut self,
        path: &[(Point, Point)],
        _: bool,
        _: (bool, bool),
        _: &StyleAttr,
        _: Option<String>,
        _: &str,
    ) {
        let mut curve = String::new();
        for (number, &(a, b)) in path.iter().enumerate() {
            self.cover(b);
            let (before, between) = [("M", "C"), (" ", " "), ("S", " ")][number.min(2)];
            curve += &format!("{before}{:.1} {:.1}{between}{:.1} {:.1}", a.x, a.y, b.x, b.y);
        }
        self.shapes += &format!(
            r##"<path d="{curve}" fill="none" stroke="#8794a3" stroke-width="1.2" marker-end="url(#ndtile-arrow)"/>"##
        );
    }

    fn draw_rect(
        &mut self,
        _: Point,
        _: Point,
        _: &StyleAttr,
        _: Option<String>,
        _: Option<ClipHandle>,
    ) {
    }

    fn draw_line(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_circle(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_text(&mut self, _: Point, _: &str, _: &StyleAttr) {}

    fn create_clip(&mut self, _: Point, _: Point, _: usize) -> ClipHandle {
        0
    }
}
