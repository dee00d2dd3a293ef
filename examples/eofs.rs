//! The leading empirical orthogonal functions (EOFs) of a climate field, and a map of the first.
//!
//! `cargo run --release --features linalg --example eofs -- [FIELD [PICTURE]]`
//!
//! FIELD is a NetCDF or Zarr array over time, latitude and longitude, such as `sst.nc::sst`. Without
//! one, the example makes a synthetic ocean. PICTURE, by default `eof1.png`, is replaced.

use std::error::Error;
use std::f64::consts::TAU;

use ndtile::prelude::*;

const MODES: usize = 5;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let field = match arguments.next() {
        Some(path) => DynArray::open(path)?.astype(DType::F64),
        None => {
            println!("No field was given, so this one is synthetic.");
            synthetic_ocean()
        }
    };
    let picture = arguments.next().unwrap_or_else(|| "eof1.png".into());
    let (&[steps @ (2..), _, _], [time, space @ ..]) = (field.shape()?, field.dimensions()) else {
        return Err(format!("{field} is not a series of maps with named dimensions").into());
    };
    let latitude = space.iter().find(|name| name.to_lowercase().starts_with("lat"));
    let latitude = field.coordinate(latitude.ok_or("no dimension is named `lat` or `latitude`")?);

    // Land, and any other cell that is ever missing, is left out: a column of zeros has no variance.
    let is_complete = field.is_finite().all_axis(time).persist()?;
    let anomaly = is_complete.if_else(anomaly(&field, time)?, 0.0);
    // A cell's area goes as the cosine of its latitude, and variance as the square of the weight.
    let area = (latitude.astype(DType::F64) * (TAU / 360.0)).cos().maximum(0.0);
    let (u, s, _) = (&anomaly * area.sqrt()).reshape([steps as isize, -1]).svd();

    let (component, variances) = (u.slice(s![.., 0]).cast::<f64>(), (&s * &s).cast::<f64>());
    let (component, variances) = (component, variances).compute()?;
    if variances.sum() == 0.0 {
        return Err("no cell is both complete and varying".into());
    }
    let percents = &variances * (100.0 / variances.sum());
    for (mode, percent) in (1..).zip(&percents).take(MODES) {
        println!("EOF {mode}: {percent:5.2}% of the variance");
    }

    // The regression of the anomalies on the standardised component has the field's own units.
    let component = DynArray::from_ndarray(component / (steps as f64 - 1.0).sqrt());
    let pattern = (&anomaly * component.with_dimensions([time])).sum_axis(time).persist()?;
    // An EOF has no sign of its own, so its area mean is made positive.
    let pattern = (&pattern * &area).sum().less(0.0).if_else(-&pattern, &pattern);
    let title = format!("EOF 1, {:.1}% of the variance", percents[0]);
    let mut map = is_complete.if_else(pattern, f64::NAN).with_attribute("long_name", title);
    if let Some(units) = field.attributes().remove("units") {
        map = map.with_attribute("units", units);
    }
    map.with_name("eof1").plot(&picture).overwrite(true).compute()?;
    println!("The first is drawn in {picture}, for one standard deviation of its time series.");
    Ok(())
}

/// The departure from the mean of each calendar month, or else from that of the whole record.
fn anomaly(field: &DynArray, time: &str) -> ndtile::Result<DynArray> {
    let months = field.groupby(format!("{time}.month").as_str());
    let steps = field.shape()?[0];
    if months.keys().shape().is_ok_and(|count| steps >= 2 * count[0]) {
        println!("Anomalies are from the mean of each calendar month.");
        return Ok(field - months.spread(months.mean().persist()?));
    }
    println!(
        "Anomalies are from the time mean: there are no dates, or too few for a seasonal cycle."
    );
    Ok(field - field.mean_axis(time).persist()?)
}

/// Twenty years of monthly sea temperature: seasons, a slow swing at the equator, noise and an island.
fn synthetic_ocean() -> DynArray {
    let axis = |name: &str, values: DynArray, units: &str| {
        let values = values.with_dimensions([name]).with_attribute("units", units);
        values.with_coordinate(name, &values)
    };
    let range = |start: f64, stop: f64, step: f64| DynArray::arange(start, stop, step, DType::F64);
    let days = range(15.0, 7200.0, 30.0).with_attribute("calendar", "360_day");
    let time = axis("time", days, "days since 2000-01-01");
    let lat = axis("lat", range(-58.0, 60.0, 4.0), "degrees_north");
    let lon = axis("lon", range(122.0, 290.0, 4.0), "degrees_east");

    let noise =
        DynArray::normal([240, 30, 42], 1, DType::F64).with_dimensions(["time", "lat", "lon"]);
    let everywhere =
        DynArray::ones([240, 30, 42], DType::F64).with_dimensions(["time", "lat", "lon"]);
    let bump = |north: f64, east: f64| {
        let (y, x) = (&everywhere * (&lat - north) / 12.0, &everywhere * (&lon - east) / 40.0);
        (-(&y * &y + &x * &x)).exp()
    };
    let wave = |days: f64| &everywhere * (&time * (TAU / days)).sin();
    let climate = wave(360.0) * &lat / 12.0 + (301.0 - &lat * &lat / 160.0);
    let swings = 2.0 * bump(0.0, 230.0) * wave(1500.0) + bump(40.0, 180.0) * wave(4000.0);
    let is_land = bump(-28.0, 135.0).greater(0.6);
    is_land.if_else(f64::NAN, climate + swings + 0.2 * noise).with_attribute("units", "K")
}
