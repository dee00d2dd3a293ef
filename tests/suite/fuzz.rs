//! Damaged files and hostile programs. Each gives a result or an error: none panics, aborts, ignores
//! a cancellation or outgrows the memory limit.
//!
//! A seed decides a whole case. `NDTILE_SEEDS=0..100000` runs more of them, and `NDTILE_SEEDS=17` runs
//! one and keeps its files. `NDTILE_SAMPLES=FOLDER` damages the files there too.

mod arrays;
mod grammar;
mod limits;
mod mutation;
mod samples;
mod tables;
mod texts;
mod trial;

use trial::run;

#[test]
fn npy() {
    run(100, arrays::npy);
}

#[test]
fn npy_headers() {
    run(100, |_| Box::new(arrays::npy_header));
}

#[test]
fn netcdf_classic() {
    run(100, arrays::classic);
}

#[test]
fn hdf5() {
    run(60, arrays::hdf5);
}

#[test]
fn zarr() {
    run(100, arrays::zarr);
}

#[test]
fn tiff() {
    run(100, arrays::tiff);
}

#[test]
fn csv() {
    run(100, tables::csv);
}

#[test]
fn json_lines() {
    run(60, tables::json_lines);
}

#[test]
fn parquet() {
    run(100, tables::parquet);
}

#[test]
fn arrow_ipc() {
    run(100, tables::ipc);
}

#[test]
fn syntax() {
    run(300, texts::syntax);
}

#[test]
fn times_and_patterns() {
    run(200, texts::arguments);
}

#[test]
fn paths_and_options() {
    run(100, texts::options);
}

#[test]
fn every_name() {
    run(grammar::count_names(), grammar::programs);
}
