//! The sound files that cases begin from.

use std::path::{Path, PathBuf};
use std::{env, fs};

pub const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/data");

/// Larger files are mostly values, and slow to read.
const MOST_BYTES: u64 = 40_000;

/// A table with a column of each kind, and the extremes of each.
pub const CSV: &str = "k,i,f,s,b,t,d,u,z,n\n\
    a,1,1.5,x y,true,2020-01-31 10:00:00,2020-01-31,1,2020-01-31T10:00:00Z,\n\
    b,9223372036854775807,NaN,\"é,\"\"💥\",false,0001-01-01 00:00:00,9999-12-31,18446744073709551615,2020-03-29T01:30:00+01:00,\n\
    a,-9223372036854775808,inf,\"\",,9999-12-31 23:59:59.999999,0001-01-01,0,1900-01-01T00:00:00Z,\n\
    ,,,,true,,,,,\n\
    c,0,-1e308,2020-02-03,false,2020-02-01 00:00:00,1969-12-31,7,2262-04-12T00:00:00Z,\n";

/// Every file under `folder`, in order.
pub fn under(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(folder) else { return vec![folder.into()] };
    let mut entries = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    entries.sort();
    entries.iter().flat_map(|entry| under(entry)).collect()
}

/// The small files in `data`, in the current folder and in `NDTILE_SAMPLES`.
pub fn paths() -> Vec<PathBuf> {
    let folders = [DATA.into(), ".".into()].into_iter().chain(env::var_os("NDTILE_SAMPLES"));
    let paths = folders.flat_map(|folder| under(folder.as_ref()));
    paths.filter(|path| path.metadata().unwrap().len() <= MOST_BYTES).collect()
}

/// The extension and the content of each that has one of `extensions`.
pub fn with(extensions: &[&'static str]) -> Vec<(&'static str, Vec<u8>)> {
    let read = |path: PathBuf| {
        let extension = extensions.iter().find(|&it| path.extension() == Some(it.as_ref()))?;
        Some((*extension, fs::read(path).unwrap()))
    };
    paths().into_iter().filter_map(read).collect()
}

pub fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// Writes the files that programs name: `t.nc`, `t.csv` and `log.csv`.
pub fn write_inputs() {
    fs::copy(format!("{DATA}/packed.nc"), "t.nc").unwrap();
    fs::copy(format!("{DATA}/log.csv"), "log.csv").unwrap();
    write("t.csv", CSV);
}
