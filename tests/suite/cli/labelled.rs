//! xarray's spellings through the binary. Expected values are xarray's; tests/interop compares more.

use std::fs;

use super::{Folder, words};

const DAYS: &str = "x = array([3.0, nan, 1.0, 7.0]).with_dims('time').rename('t').assign_attrs(units='K'); \
    x = x.assign_coords(time=array([0, 31, 60, 91]).assign_attrs(units='days since 2000-01-01')); ";

#[test]
fn labels_print_and_pick() {
    for (program, expected) in [
        ("x.sel(time=x.time.dt.month > 2)", "1.0 7.0 shape (2,), float64"),
        ("x.time.max(), x.idxmin()", "2000-04-01T00:00:00 2000-03-01T00:00:00"),
        ("x.where(x > 2).fillna(0).attrs, x.sizes['time'], x.name", "{'units': 'K'} 4 t"),
        ("x.rolling(time=3, min_periods=1).median()", "3.0 nan nan nan shape (4,), float64"),
        ("x.rolling(time=3, min_periods=2).nanmedian()", "nan nan 2.0 4.0 shape (4,), float64"),
        ("from scipy import ndimage as n; n.mean([1, 2, 6], [1, 2, 1], 1)", "3.5"),
    ] {
        assert_eq!(words(&format!("{DAYS}{program}")), expected, "{program}");
    }
}

#[test]
fn a_labelled_array_saves_to_a_table_with_its_coordinates() {
    let folder = Folder::new();
    folder.succeeds(&["eval", &format!("{DAYS}x[2:]"), "-o", "t.csv"]);
    let text = fs::read_to_string(folder.0.path().join("t.csv")).unwrap();
    let rows = Vec::from_iter(text.lines().map(|line| (line.get(..4), line.rsplit(',').next())));
    let expected = [("time", "t"), ("2000", "1.0"), ("2000", "7.0")];
    assert_eq!(rows, expected.map(|(first, last)| (Some(first), Some(last))));
}

#[test]
fn datasets_are_written_and_joined_by_their_times() {
    let folder = Folder::new();
    let writes = "x[2:].to_netcdf('a.nc'); xr.Dataset({'t': x[:2]}).to_netcdf('b.nc')";
    folder.succeeds(&["eval", &format!("import xarray as xr; {DAYS}{writes}")]);
    let read = "ds = xr.open_mfdataset('*.nc'); ds.t[0], ds['t'][-1]";
    assert_eq!(folder.succeeds(&["eval", read]), "3.0\n7.0\n");
    assert!(folder.succeeds(&["info", "*.nc"]).starts_with("2 files, of which a.nc has:\nname "));
    let error = folder.fails(1, &["eval", "xr.open_dataset('a.nc').mean()"]);
    assert!(error.contains("as in ds[\"t\"].mean"), "{error}");
}

#[test]
fn what_is_missing_names_its_remedy() {
    for (program, remedy) in [
        ("x.plot()", "-o FILE.png"),
        ("x.attrs['units'] = 'C'; x", "assign_attrs"),
        ("x.time.dt.season", "dt.month.isin"),
        ("x.to_dataframe().query('t > 1')", "write a mask"),
        ("pd.to_datetime('1/Mar/2024')", "give its format"),
        ("import os; x", "can be imported"),
    ] {
        let error = Folder::new().fails(1, &["eval", &format!("{DAYS}{program}")]);
        assert!(error.contains(remedy), "{program}: {error}");
    }
}
