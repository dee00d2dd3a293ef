//! Labels through operations, and selection. Expected values are xarray's and cftime's.

use ndtile::prelude::*;
use ndtile::{Attribute, Result};

pub fn list<T: ndtile::Element>(values: &[T]) -> DynArray {
    DynArray::from_ndarray(ndarray::arr1(values))
}

pub fn values(array: &DynArray) -> Vec<f64> {
    array.cast::<f64>().compute().unwrap().into_iter().collect()
}

pub fn cause<T>(result: Result<T>) -> String {
    result.err().expect("an error").cause().into()
}

/// The positions 0, 1, .. along the dimension `name`, with this coordinate.
pub fn along(name: &str, coordinate: DynArray) -> DynArray {
    let positions = DynArray::arange(0, coordinate.shape().unwrap()[0], 1, DType::I32);
    positions.with_dimensions([name]).with_coordinate(name, coordinate)
}

pub fn times(counts: DynArray, units: &str, calendar: &str) -> DynArray {
    along("time", counts.with_attribute("units", units).with_attribute("calendar", calendar))
}

/// 0 to 5 over two times and three latitudes.
pub fn field() -> DynArray {
    DynArray::from_ndarray(ndarray::array![[0f32, 1., 2.], [3., 4., 5.]])
        .with_name("t")
        .with_dimensions(["time", "lat"])
        .with_coordinate("time", list(&[0i32, 1]).with_attribute("units", "days since 2000-01-01"))
        .with_coordinate("lat", list(&[30f32, 20., 10.]))
        .with_attribute("units", "K")
        .with_attribute("valid_max", 9f32)
        .with_attribute("source", "model")
}

#[test]
fn labels_follow_views_and_reductions() -> Result<()> {
    let x = field();
    let view = x.t().slice(s![..;-2, ..]).rechunk([1, 1]).persist()?;
    assert_eq!(view.dimensions(), ["lat", "time"]);
    assert_eq!(values(&view.coordinate("lat")), [10., 30.]);
    assert!(view.to_string().starts_with("DynArray(dimensions=(lat, time), shape=(2, 2)"));
    assert_eq!(values(&x.isel("time", 1).coordinate("time")), [1.]);

    let mean = x.mean_axis("time");
    assert_eq!((values(&mean), mean.coordinate_names()), (vec![1.5, 2.5, 3.5], vec!["lat"]));
    assert_eq!(mean.attributes()["units"], Attribute::from("K"));
    assert_eq!(Vec::from_iter((&x * 2).attributes().into_keys()), ["source"]);
    assert_eq!(Vec::from_iter(x.var_axis("lat", 0.0).attributes().into_keys()), ["source"]);
    assert!(cause(x.sum_axis("lon").shape()).contains("\"lon\"; the names are (time, lat)"));
    Ok(())
}

#[test]
fn operands_broadcast_by_name_and_must_agree() {
    let x = field();
    assert_eq!(values(&(&x - x.mean_axis("lat"))), [-1., 0., 1., -1., 0., 1.]);
    assert_eq!(values(&(x.mean_axis(keepdims("lat")) - &x)), [1., 0., -1., 1., 0., -1.]);
    assert_eq!((x.mean_axis("lat") - &x).dimensions(), ["time", "lat"]);
    assert_eq!(values(&(&x * list(&[1, 0, 0]))), [0., 0., 0., 3., 0., 0.]);
    assert_eq!(values(&(&x - field())), [0.; 6]);
    assert_eq!((x.isel("time", 1) - x.isel("time", 0)).coordinate_names(), ["lat"]);
    for conflict in [&x + x.flip("lat"), &x + x.t(), x.sum_axis(0) + x.sum_axis(1)] {
        assert!(cause(conflict.shape()).contains("drop_labels()"));
    }
    assert_eq!(values(&(&x + x.flip("lat").drop_labels())), [2., 2., 2., 8., 8., 8.]);
}

#[test]
fn a_crop_leaves_a_huge_coordinate_unread() {
    let x = along("i", DynArray::arange(0, 1i64 << 50, 1, DType::I64));
    let crop = || x.isel("i", 5..8);
    assert_eq!(values(&(crop() + crop()).sel("i", 6)), [12.]);
}

#[test]
fn numbers_and_text_select() {
    let x = along("lat", list(&[30.1f32, 20.1, 10.1, 0.1]));
    assert_eq!((values(&x.sel("lat", 20.1)), x.sel("lat", 20.1).ndim().unwrap()), (vec![1.], 0));
    assert_eq!(values(&x.sel("lat", 20.1..=10.1)), [1., 2.]);
    assert_eq!(values(&x.sel("lat", 10.1..=20.1)), [1., 2.]);
    assert_eq!(values(&x.sel("lat", 15..)), [2., 3.]);
    assert_eq!(values(&along("a", list(&[1, 3])).sel("a", Select::nearest(2))), [1.]);
    assert_eq!(values(&along("a", list(&[3, 1])).sel("a", Select::nearest(2))), [0.]);
    assert_eq!(values(&along("a", list(&[i64::MAX - 1, i64::MAX])).sel("a", i64::MAX)), [1.]);
    assert!(cause(x.sel("lat", 20).shape()).contains("has no 20"));
    assert!(cause(x.sel("lat", 1..=2).shape()).contains("nothing from 1 to 2"));
    assert!(cause(x.flip(0).sel("lat", 25..=5).shape()).contains("nothing from 25 to 5"));
    assert!(cause(along("a", list(&[1, 3, 2])).sel("a", 1..=2).shape()).contains("neither"));

    let towns = x.with_dimensions(["town"]).with_text_coordinate("town", ["d", "a", "c", "b"]);
    assert_eq!(values(&towns.flip(0).sel("town", "c")), [2.]);
    assert_eq!(towns.sel("town", "a"..="b").text_coordinate("town").unwrap(), ["a", "c", "b"]);
}

#[test]
fn dates_follow_each_calendar() {
    let dates =
        ["1500-03-01", "1582-10-04", "1582-10-15", "1900-03-01", "2000-02-28", "2007-12-30"];
    let months = ["1500-02", "1582-10", "1900-02", "2000-02"];
    for (calendar, days, lengths) in [
        ("standard", [547569, 577736, 577737, 693656, 730179, 733041], [29, 21, 28, 29]),
        ("proleptic_gregorian", [547557, 577724, 577735, 693654, 730177, 733039], [28, 31, 28, 29]),
        ("julian", [547569, 577736, 577747, 693669, 730192, 733054], [29, 31, 29, 29]),
        ("noleap", [547194, 577341, 577352, 693194, 729693, 732553], [28, 31, 28, 28]),
        ("all_leap", [548694, 578923, 578934, 695094, 731692, 734560], [29, 31, 29, 29]),
        ("360_day", [539700, 569433, 569444, 683700, 719697, 722519], [30, 30, 30, 30]),
    ] {
        let x = times(list(&days), "days since 0001-01-01", calendar);
        assert_eq!(dates.map(|date| values(&x.sel("time", date))[0]), [0., 1., 2., 3., 4., 5.]);
        let x = times(DynArray::arange(0, 200_000, 1, DType::I32), "days since 1500-1-1", calendar);
        assert_eq!(months.map(|month| x.sel("time", month).shape().unwrap()[0]), lengths);
    }
    let hourly = DynArray::arange(0, 72, 1, DType::F64);
    let zoned = times(hourly.clone(), "hours since 2000-1-1 00:00:0.0 +01:00", "gregorian");
    assert_eq!(values(&zoned.sel("time", "2000-01-02T06")), [31.]);
    let x = times(hourly / 24 + 54_786, "days since 1850-01-01", "standard");
    assert_eq!(values(&x.sel("time", "2000-01-02 01:00")), [25.]);
    assert_eq!(x.sel("time", "2000-01-02").shape().unwrap(), [24]);
    assert_eq!(x.sel("time", "2000-01-02"..="2000-01-03").shape().unwrap(), [48]);
    assert_eq!(values(&x.sel("time", Select::nearest("2000-01-01T02:40"))), [3.]);
    assert!(cause(x.sel("time", "2000-02-30").shape()).contains("no date"));
}

#[test]
fn joining_promotes_and_joins_labels() -> Result<()> {
    let mixed = DynArray::concatenate([list(&[1i16]), list(&[2u16]), list(&[3f32])], 0);
    assert_eq!((mixed.dtype()?, values(&mixed)), (DType::F32, vec![1., 2., 3.]));
    assert_eq!(values(&DynArray::stack([list(&[1, 2]), list(&[3, 4])], -1)), [1., 3., 2., 4.]);

    let x = field();
    let hours = list(&[12i32, 36]).with_attribute("units", "hours since 2000-01-03");
    let joined = DynArray::concatenate([&x, &x.with_coordinate("time", hours)], "time");
    assert_eq!(values(&joined.coordinate("time")), [0., 1., 2.5, 3.5]);
    let stacked = DynArray::stack([x.isel("time", 1), x.isel("time", 0)], "time");
    assert_eq!(values(&stacked.sel("time", "2000-01-01")), [0., 1., 2.]);
    let flipped = DynArray::concatenate([&x, &x.flip("lat")], "time");
    assert!(cause(flipped.shape()).contains("array 1: the coordinate \"lat\" differs"));
    assert!(cause(DynArray::concatenate([&x, &x.sum()], 0).shape()).contains("does not join"));
    Ok(())
}

#[test]
fn a_loop_of_appends_keeps_its_chunks() -> Result<()> {
    let row = |i: i64| LazyArray::full([2, 4], i).rechunk([2, 3]);
    let all = (1..5_000).fold(row(0), |all, i| LazyArray::concatenate([all, row(i)], 0));
    assert_eq!((all.chunks()?, all.sum().compute()?), (vec![2, 3], 8 * 4_999 * 2_500));
    Ok(())
}

pub fn in_units<T: ndtile::Element>(values: &[T], units: &str) -> DynArray {
    list(values).with_attribute("units", units)
}

#[test]
fn joining_converts_times_and_refuses_other_units() {
    let days = in_units(&[0, 1], "days since 2000-01-01");
    let hours = in_units(&[12, 24], "hours since 2000-01-03");
    for joined in [DynArray::concatenate([&days, &hours], 0), DynArray::stack([&days, &hours], 0)] {
        assert_eq!(values(&joined), [0., 1., 2.5, 3.]);
        assert_eq!(joined.attributes()["units"], "days since 2000-01-01".into());
    }
    let (plain, kelvin, celsius) = (list(&[1]), in_units(&[2], "K"), in_units(&[3], "degC"));
    for refused in [
        DynArray::concatenate([&plain, &kelvin, &celsius], 0),
        DynArray::stack([&kelvin, &celsius], 0),
        DynArray::concatenate([&days, &kelvin], 0),
        DynArray::concatenate([along("time", days.clone()), along("time", plain.clone())], 0),
        DynArray::concatenate([&plain, &kelvin, &celsius].map(|it| along("i", it.clone())), 0),
    ] {
        let cause = cause(refused.shape());
        assert!(cause.contains("units") && cause.contains("drop_labels()"), "{cause}");
    }
    assert_eq!(values(&DynArray::concatenate([kelvin, celsius.drop_labels()], 0)), [2., 3.]);
}

#[test]
fn a_missing_time_stays_missing() {
    let days = in_units(&[i64::MIN, 1], "days since 2000-01-02");
    let hours = in_units(&[12, i64::MIN], "hours since 2000-01-01");
    let whole = DynArray::concatenate([&hours, &days], 0).cast::<i64>().compute().unwrap();
    assert_eq!(Vec::from_iter(whole), [12, i64::MIN, i64::MIN, 48]);
    let fractions = DynArray::concatenate([&days, &hours], 0);
    assert_eq!(values(&fractions.nan_to_num(9.0, None, None)), [9., 1., -0.5, 9.]);
}
