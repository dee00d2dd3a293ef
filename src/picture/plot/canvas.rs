//! The pixels of a plot, and the frame, labels and captions that all plots have.
//!
//! Drawing into memory with a registered font cannot fail, so plotters' results are dropped.

use std::sync::Once;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use plotters::style::{FontStyle, FontTransform, register_font};

use super::{Captions, HEIGHT, Tick, WIDTH};
use crate::picture::text::abridged;
use crate::types::{Error, ErrorKind, Result};

/// The corner of the area that holds the values, and the size of the whole, in pixels.
pub(super) const LEFT: i32 = 150;
pub(super) const TOP: i32 = 70;
const SIZE: (u32, u32) = (1300, 800);

pub(super) const INK: RGBColor = RGBColor(0x1c, 0x24, 0x30);
const FAINT_INK: RGBColor = RGBColor(0x6b, 0x76, 0x85);
const FONT: &str = "ndtile";
const TEXT_SIZE: i32 = 20;
/// In characters.
const LONGEST_CAPTION: usize = 56;
const LONGEST_LABEL: usize = 20;

type Point = (i32, i32);

pub(super) use plotters::style::text_anchor::HPos as Align;

pub(super) struct Canvas<'a>(DrawingArea<BitMapBackend<'a>, Shift>);

/// The PNG file of what `draw` draws.
pub(super) fn png(draw: impl FnOnce(&Canvas)) -> Result<Vec<u8>> {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| drop(register_font(FONT, FontStyle::Normal, dejavu::sans::regular())));
    let mut pixels = vec![u8::MAX; 3 * (SIZE.0 * SIZE.1) as usize];
    draw(&Canvas(BitMapBackend::with_buffer(&mut pixels, SIZE).into_drawing_area()));
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, SIZE.0, SIZE.1);
    encoder.set_color(png::ColorType::Rgb);
    (encoder.write_header())
        .and_then(|mut writer| writer.write_image_data(&pixels).and_then(|()| writer.finish()))
        .map_err(|error| {
            Error::new(ErrorKind::Io, format!("cannot encode the picture: {error}"))
        })?;
    Ok(file)
}

fn style(size: i32, ink: RGBColor, align: HPos) -> TextStyle<'static> {
    (FONT, size).into_font().color(&ink).pos(Pos::new(align, VPos::Center))
}

impl Canvas<'_> {
    pub(super) fn pixel(&self, at: Point, colour: RGBColor) {
        let _ = self.0.draw_pixel(at, &colour);
    }

    pub(super) fn fill(&self, from: Point, to: Point, colour: RGBColor) {
        (from.1..to.1).for_each(|y| (from.0..to.0).for_each(|x| self.pixel((x, y), colour)));
    }

    pub(super) fn stroke(&self, points: Vec<Point>, colour: RGBColor, width: u32) {
        let _ = self.0.draw(&PathElement::new(points, colour.stroke_width(width)));
    }

    /// The area between two segments, which is a line where they coincide.
    pub(super) fn band(&self, corners: [Point; 4], colour: RGBColor) {
        let _ = self.0.draw(&Polygon::new(corners, colour));
        for (from, to) in [(corners[0], corners[1]), (corners[3], corners[2])] {
            for (x, y) in [(0, 0), (-1, 0), (0, -1)] {
                self.stroke(vec![(from.0 + x, from.1 + y), (to.0 + x, to.1 + y)], colour, 1);
            }
        }
    }

    pub(super) fn dot(&self, at: Point, colour: RGBColor) {
        let _ = self.0.draw(&Circle::new(at, 4, colour.filled()));
    }

    /// A triangle with its tip at `(x, y)`. It points down if `direction` is 1, and up if -1.
    pub(super) fn arrowhead(&self, (x, y): Point, direction: i32, colour: RGBColor) {
        let base = y - 12 * direction;
        let _ = self.0.draw(&Polygon::new([(x, y), (x - 7, base), (x + 7, base)], colour));
    }

    /// Draws a label, and gives its width.
    pub(super) fn text(&self, label: &str, at: Point, align: Align) -> i32 {
        let (label, style) = (abridged(label, LONGEST_LABEL), style(TEXT_SIZE, INK, align));
        let _ = self.0.draw_text(&label, &style, (at.0, at.1 + 2));
        self.width(&label)
    }

    fn width(&self, label: &str) -> i32 {
        let size = self.0.estimate_text_size(label, &style(TEXT_SIZE, INK, HPos::Left));
        size.map_or(0, |size| size.0 as i32)
    }

    /// A caption that reads upward, beside the middle of the area.
    pub(super) fn upright_text(&self, caption: &str, x: i32) {
        let style = style(TEXT_SIZE + 2, INK, HPos::Center).transform(FontTransform::Rotate270);
        let at = (x.clamp(12, SIZE.0 as i32 - 14), TOP + HEIGHT as i32 / 2);
        let _ = self.0.draw_text(&abridged(caption, LONGEST_CAPTION), &style, at);
    }

    /// Each axis is its title and its labels, at shares of the way from the lower left corner.
    pub(super) fn frame(&self, captions: &Captions, x: (&str, &[Tick]), y: (&str, &[Tick])) {
        let (right, bottom) = (LEFT + WIDTH as i32, TOP + HEIGHT as i32);
        let _ = self.0.draw(&Rectangle::new([(LEFT - 1, TOP - 1), (right, bottom)], INK));
        let mut taken = i32::MIN;
        for (share, label) in x.1 {
            let at = LEFT + (share * WIDTH as f64) as i32;
            self.stroke(vec![(at, bottom), (at, bottom + 6)], INK, 1);
            if at - self.width(&abridged(label, LONGEST_LABEL)) / 2 > taken {
                taken = at + self.text(label, (at, bottom + 24), Align::Center) / 2 + 10;
            }
        }
        let mut widest = 0;
        for (share, label) in y.1 {
            let at = bottom - (share * HEIGHT as f64) as i32;
            self.stroke(vec![(LEFT - 7, at), (LEFT - 1, at)], INK, 1);
            // A date and its time take a line each.
            let lines =
                Vec::from_iter(label.split(' ').filter(|_| self.width(label) > LEFT - 40).take(3));
            let lines = if lines.len() == 2 { lines } else { vec![&**label] };
            for (number, line) in lines.iter().enumerate() {
                let down = at + TEXT_SIZE * (2 * number as i32 + 1 - lines.len() as i32) / 2;
                widest =
                    widest.max(self.text(&abridged(line, 11), (LEFT - 12, down), Align::Right));
            }
        }
        self.upright_text(y.0, LEFT - widest - 36);
        let middle = LEFT + WIDTH as i32 / 2;
        for (caption, size, ink, at) in [
            (x.0, TEXT_SIZE + 2, INK, (middle, bottom + 60)),
            (&captions.title, TEXT_SIZE + 6, INK, (middle, 26)),
            (&captions.note, TEXT_SIZE - 3, FAINT_INK, (middle, TOP - 15)),
        ] {
            let caption = abridged(caption, LONGEST_CAPTION * 3 / 2);
            let _ = self.0.draw_text(&caption, &style(size, ink, HPos::Center), at);
        }
    }
}
