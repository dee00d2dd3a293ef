//! Heat maps and lines as PNG, from values that are already few enough to draw.

mod axis;
mod canvas;

use plotters::style::RGBColor;
use plotters::style::colors::colormaps::ViridisRGB;

pub(crate) use axis::{Axis, MOST_TICKS, Tick};

use self::axis::Scale;
use self::canvas::{Align, INK, LEFT, TOP};
use crate::types::Result;

/// The pixels of the area that holds the values.
pub(crate) const WIDTH: usize = 960;
pub(crate) const HEIGHT: usize = 640;

const LINE: RGBColor = RGBColor(0x1f, 0x6f, 0xb5);
const GRID: RGBColor = RGBColor(0xe6, 0xe9, 0xee);
/// The colours that the map lacks, for what it cannot show.
const SPECIAL: [(&str, RGBColor); 3] = [
    ("NaN", RGBColor(0xdd, 0xdd, 0xdd)),
    ("+inf", RGBColor(0xe0, 0x31, 0x31)),
    ("-inf", RGBColor(0x00, 0x00, 0x00)),
];
/// Even, so that a constant lies in the middle of a shade.
const SHADES: u16 = 256;
/// Means that differ by less than this share of their size may differ by rounding alone.
const ROUNDING: f64 = 1e-11;
/// A line of no more points than this shows each.
const MOST_DOTS: usize = 100;

/// What a plot says besides its axes.
pub(crate) struct Captions {
    pub(crate) title: String,
    /// The name and units of the values.
    pub(crate) values: String,
    /// How the values were reduced, if they were.
    pub(crate) note: String,
}

fn special(value: f64) -> Option<usize> {
    [value.is_nan(), value == f64::INFINITY, value == f64::NEG_INFINITY].iter().position(|&it| it)
}

/// `value` gives the mean of a row and column of bins.
pub(crate) fn heat_map(
    captions: &Captions,
    [y, x]: [&Axis; 2],
    value: impl Fn(usize, usize) -> f64,
) -> Result<Vec<u8>> {
    let value = &value;
    let all = || (0..y.bins()).flat_map(|row| (0..x.bins()).map(move |column| value(row, column)));
    let colours = Scale::around(all(), if captions.note.is_empty() { 0.0 } else { ROUNDING });
    let shades = Vec::from_iter(
        (0..=SHADES).map(|it| ViridisRGB::get_color(f64::from(it) / f64::from(SHADES))),
    );
    let shade = |share: f64| shades[(share.clamp(0.0, 1.0) * f64::from(SHADES)).round() as usize];
    let (width, height) = (WIDTH as i32, HEIGHT as i32);
    // Without a coordinate, the first row is at the top, as in a matrix.
    let upward = if y.has_coordinate { y.scale() } else { y.scale().reversed() };
    canvas::png(|canvas| {
        let columns = x.bin_of_each_pixel(x.scale(), WIDTH);
        for (down, row) in y.bin_of_each_pixel(upward.reversed(), HEIGHT).into_iter().enumerate() {
            for (across, &column) in columns.iter().enumerate() {
                let value = value(row, column);
                let colour =
                    special(value).map_or_else(|| shade(colours.share(value)), |it| SPECIAL[it].1);
                canvas.pixel((LEFT + across as i32, TOP + down as i32), colour);
            }
        }
        canvas.frame(captions, (&x.title, &x.marks(x.scale())), (&y.title, &y.marks(upward)));

        let present = (0..SPECIAL.len()).filter(|&kind| all().any(|it| special(it) == Some(kind)));
        let (bar, mut bottom) = (LEFT + width + 24, TOP + height);
        for (name, colour) in present.map(|kind| SPECIAL[kind]) {
            canvas.fill((bar, bottom - 20), (bar + 24, bottom), colour);
            canvas.text(name, (bar + 34, bottom - 10), Align::Left);
            bottom -= 30;
        }
        if !all().any(f64::is_finite) {
            return;
        }
        bottom -= if bottom < TOP + height { 10 } else { 0 };
        let length = f64::from(bottom - TOP);
        for down in TOP..bottom {
            canvas.fill(
                (bar, down),
                (bar + 24, down + 1),
                shade(f64::from(bottom - down) / length),
            );
        }
        let mut right = bar + 34;
        for (value, label) in colours.ticks(0.0) {
            let down = bottom - (colours.share(value) * length) as i32;
            canvas.stroke(vec![(bar + 24, down), (bar + 29, down)], INK, 1);
            right = right.max(bar + 34 + canvas.text(&label, (bar + 34, down), Align::Left));
        }
        canvas.upright_text(&captions.values, right + 22);
    })
}

/// `bins` holds the least and the greatest value of each bin, or NaN.
pub(crate) fn line(captions: &Captions, x: &Axis, bins: &[[f64; 2]]) -> Result<Vec<u8>> {
    let values = Scale::around(bins.iter().flatten().copied(), 0.0).padded();
    let marks = Vec::from_iter(values.ticks(0.0).into_iter().map(|it| (values.share(it.0), it.1)));
    let down = |share: f64| TOP + ((1.0 - share.clamp(0.0, 1.0)) * (HEIGHT - 1) as f64) as i32;
    let across = |bin: usize| LEFT + (x.scale().share(x.middles[bin]) * WIDTH as f64) as i32;
    canvas::png(|canvas| {
        for &(share, _) in &marks {
            canvas.stroke(vec![(LEFT, down(share)), (LEFT + WIDTH as i32, down(share))], GRID, 1);
        }
        let mut before: Option<(i32, [i32; 2])> = None;
        for (bin, ends) in bins.iter().enumerate() {
            let (at, [low, high]) = (across(bin), ends.map(|it| down(values.share(it))));
            for (end, edge) in ends.iter().zip([low, high]).filter(|it| it.0.is_infinite()) {
                canvas.arrowhead((at, edge), -end.signum() as i32, SPECIAL[1].1);
            }
            if ends[0].is_nan() || ends[0].is_infinite() && ends[0] == ends[1] {
                before = None;
                continue;
            }
            if let Some((from, [was_low, was_high])) = before {
                canvas.band([(from, was_low), (at, low), (at, high), (from, was_high)], LINE);
            }
            canvas.fill((at - 1, high - 1), (at + 1, low + 1), LINE);
            if bins.len() <= MOST_DOTS {
                canvas.dot((at, low), LINE);
            }
            before = Some((at, [low, high]));
        }
        canvas.frame(captions, (&x.title, &x.marks(x.scale())), (&captions.values, &marks));
    })
}
