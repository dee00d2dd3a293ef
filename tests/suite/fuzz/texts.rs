//! Damaged text: programs, and the arguments and options that have a syntax of their own.

use std::path::Path;

use super::mutation::mutated_text;
use super::samples;
use super::trial::{Case, Trial, remove};

/// None names a file, so no change to one can.
const PROGRAMS: [&str; 8] = [
    "import numpy as np\nfrom numpy import sum as s, pi\ns(np.ones((2, 3)), axis=0) * pi  # sum",
    "a, (b, [c]) = d = 0x1f, (1_0.5e-1, [2j]); a <<= 2; not -a ** -2 // ~3 < b <= 4 or c and d",
    "x = arange(12).reshape(3, 4); x[1:, ::-2] += 1; x[x > 2] = 0; x[[0, 2], None, ..., 1:3:1]",
    r#"{'a\x41\u00e9\101': r"\d" '''b''', 2: None}, ("a" + 'b', [1, 2] * 3)[1][-5:9:2]"#,
    "round(2.675, 2), 7 % -2, 1 << 5 >> 2, 2.5 // 1, pow(2, 10), int(1.5), (1 + 2j) ** 3 / 1j",
    "t = DataFrame({'a': [1, 2], 'b': ['x', 'y']}); t.a *= 2; t.loc[t.a > 2, 'b'] = 'z'; t[1:2]",
    "s = Series([1.5, 2, 4]); s[s > 1] -= 1; s.iloc[-1], s.iloc[0:2], s.astype(str).str[1:3]",
    "x = arange(1, 9, 2) + linspace(0, 1, 4); x[1], x[-3:] = 1, 2; a, b = x[:2]; x[x.argmax()] @ a",
];
const PROGRAM_WORDS: &str = "( ) [ ] { } , : ; . = == += ** - ~ * // << @ ' \" ''' \\ # \n ... () [] \
    ␣not␣ ␣or␣ ␣as␣ None True x a t s j e _ 0x .T [0] [None] [::-1] +x";

const TIMES: &str = "t = arange(4).with_dims('time'); \
    t = t.assign_coords(time=(t * 40).assign_attrs(units=UNITS, calendar=CALENDAR)); ";
const UNITS: [&str; 3] =
    ["days since 2000-01-01", "hours since -1-1-1 00:00:0.0 +01:00", "ns since 15821004T23:59Z"];
const CALENDARS: [&str; 4] = ["standard", "360_day", "noleap", "julian"];
const TABLE: &str = "x = open('t.csv'); log = open('log.csv'); ";

/// Programs with a place for text, and some that suits it.
const ARGUMENTS: [(&str, &[&str]); 20] = [
    ("t.sel(time=TEXT)", &["2000-02", "2000-02-10 00:00:00.5", "20000210"]),
    ("t.sel(time=slice(TEXT, None)), t.sel(time=TEXT, method='nearest')", &["2000-02-09T12"]),
    ("t.resample(time=TEXT).mean()", &["1D", "2MS", "3h", "QS-DEC", "1YE", "2W"]),
    ("t.groupby(TEXT).mean(), t.differentiate('time')", &["time.month", "time.dayofyear"]),
    ("t.time.dt.year, t.time.dt.dayofweek, t.to_dataframe(), ones(1, TEXT)", &["<f4", "uint8"]),
    ("log.resample(TEXT, on='time').size()", &["15min", "1s", "ME", "2h"]),
    ("x.t.dt.floor(TEXT), x.z.dt.floor(TEXT)", &["15min", "1D", "3ns"]),
    ("x.t + Timedelta(TEXT)", &["1h30m", "-2 days", "5ns"]),
    ("Timedelta(TEXT), to_timedelta(TEXT) * 2", &["1d", "3w"]),
    ("x[x.t > TEXT], Timestamp(TEXT)", &["2020-01-31 10:00:00.123456789", "1/31/2020 1:02 PM"]),
    ("x[x.z > TEXT], Timestamp(TEXT, tz='Asia/Tokyo')", &["2020-01-31T10:00+01:00", "2020-01-31"]),
    ("x.t.dt.strftime(TEXT)", &["%Y-%m-%d %H:%M:%S%.3f", "%j %U %b %s"]),
    ("x.d.dt.strftime(TEXT), x.z.dt.strftime(TEXT)", &["%Y %e", "%c %z"]),
    ("to_datetime(x.s, format=TEXT, errors='coerce')", &["%Y-%m-%d", "%s", "%G-%V-%u"]),
    ("to_datetime(Series([TEXT])), read_csv('t.csv', date_format=TEXT)", &["2020-01-31", "%Y%m%d"]),
    ("x.z.dt.tz_convert(TEXT).dt.hour, x.t.dt.tz_localize(TEXT)", &["Europe/Paris", "+01:00"]),
    ("x.s.str.contains(TEXT), x.s.str.count(TEXT), x.s.str.extract(TEXT)", &["(x{1,3}|\\d+)"]),
    ("x.s.str.replace('(.)', TEXT, regex=True), x.s.str.split(TEXT).str[1]", &["\\1\\g<1>", ","]),
    ("x.i.astype(TEXT), x.t.astype(TEXT)", &["datetime64[ns]", "int64", "timedelta64[s]"]),
    ("to_numeric(Series([TEXT])), Series([TEXT]).astype('int64')", &["-12", "1.5e3"]),
];
const ARGUMENT_WORDS: &str =
    "- + : . ␣ T Z % %Z %: %# %+ %f ( ) [ ] { } * ? \\ $ ns D W MS YS mo y";

const PATHS: [&str; 6] = [
    "t.nc::/temperature",
    "[s-u]?nc::time",
    "**/*.csv",
    "hive/k=a%2Fb/d=2020-01-31",
    "hive/*/d=*/*.csv::a",
    "hive",
];
const FOLDERS: [&str; 3] = ["k=a%2Fb", "d=2020-01-31", "i=-12"];
const PATH_WORDS: &str = "* ** ? [ ] [! :: : / = % %ff %00 . .zip .gz __HIVE_DEFAULT_PARTITION__";

const OPTIONS: [(&str, &str); 6] = [
    ("--shards", "4,6"),
    ("--pack", "int16,0.01,273.15"),
    ("--region", "1,0"),
    ("--append", "0"),
    ("--zarr-format", "2"),
    ("--partition-by", "0,1"),
];
const SIZES: [&str; 3] = ["512MiB", "1.5 GB", "1000000"];
const OPTION_WORDS: &str = ", - . e ␣ uint64 bool float32 complex64 inf PiB k B";

pub fn syntax(_: &Trial) -> Case {
    Box::new(|trial| {
        let sound = trial.draw.pick(&PROGRAMS);
        let program = mutated_text(&mut trial.draw, sound, PROGRAM_WORDS);
        trial.eval(&["--", &program]);
    })
}

/// `text` as a literal of a program.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'").replace('\n', "\\n"))
}

pub fn arguments(_: &Trial) -> Case {
    samples::write_inputs();
    Box::new(|trial| {
        let draw = &mut trial.draw;
        let (program, texts) = draw.pick(&ARGUMENTS);
        let has_times = program.starts_with("t.");
        let mut program = format!("{}{program}", if has_times { TIMES } else { TABLE });
        let damaged = if has_times { draw.pick(&["TEXT", "UNITS"]) } else { "TEXT" };
        for (place, texts) in [("TEXT", texts), ("UNITS", &UNITS), ("CALENDAR", &CALENDARS)] {
            let sound = draw.pick(texts);
            let text = mutated_text(draw, sound, ARGUMENT_WORDS);
            program = program.replace(place, &quoted(if place == damaged { &text } else { sound }));
        }
        trial.eval(&[&program]);
    })
}

pub fn options(_: &Trial) -> Case {
    samples::write_inputs();
    samples::write("hive/k=a%2Fb/d=2020-01-31/part.csv", samples::CSV);
    Box::new(|trial| match trial.draw.below(6) {
        0 | 1 => path(trial),
        2 => hive_folder(trial),
        3 => size(trial),
        _ => option(trial),
    })
}

fn path(trial: &mut Trial) {
    let sound = trial.draw.pick(&PATHS);
    // It stays inside the current folder, and is no URL.
    let path = mutated_text(&mut trial.draw, sound, PATH_WORDS).replace("..", "_");
    trial.eval(&["x", &format!("x=./{}", path.replace("://", ":"))]);
}

fn hive_folder(trial: &mut Trial) {
    let sound = trial.draw.pick(&FOLDERS);
    let name = mutated_text(&mut trial.draw, sound, PATH_WORDS).replace(['/', '\0'], "_");
    for name in [sound, &format!("{name:.50}").replace("..", "_")] {
        samples::write(Path::new("folders").join(name).join("part.csv"), "a\n1\n");
    }
    trial.eval(&["x", "x=folders"]);
    remove("folders");
}

fn size(trial: &mut Trial) {
    let sound = trial.draw.pick(&SIZES);
    let size = mutated_text(&mut trial.draw, sound, OPTION_WORDS);
    let program = trial.draw.pick(&[
        "x = random((9, 9), seed=1); sort(x - x.mean(0)).T.ravel().cumsum()",
        "x = open('t.nc'); median(x[:2]), unique(x[0]), x[[2, 0]].groupby('time.month').max()",
        "x = open('t.csv'); x.merge(x, on='k').groupby('k').f_x.median().sort_values()",
    ]);
    trial.begin(&format!("eval {program:?} --memory {size:?}"));
    if let Ok(runtime) = ndtile::Runtime::builder().threads(1).memory(&size).build() {
        drop(ndtile::cli::eval_on(&runtime, &[program]));
    }
}

fn option(trial: &mut Trial) {
    let (name, sound) = trial.draw.pick(&OPTIONS);
    let option = format!("{name}={}", mutated_text(&mut trial.draw, sound, OPTION_WORDS));
    let path = trial.draw.pick(&["out.zarr", "out.zarr", "out.npy", "out.h5", "out.parquet"]);
    if ["--region", "--append"].contains(&name) {
        trial.eval(&["ones((4, 6))", "-o", path]);
    }
    trial.eval(&["ones((2, 6)).rechunk(2)", "-o", path, &option]);
    remove(path);
}
