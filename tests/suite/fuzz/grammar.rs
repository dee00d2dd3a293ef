//! Calls of every name that programs have. Most arguments suit their parameter, so that the hostile
//! ones get past the first checks. The names and parameters are read from the tables in the source.

use std::fs;
use std::path::Path;

use regex::Regex;

use super::samples;
use super::trial::{Case, Trial, remove};
use crate::oracle::draw::Draw;

// Choices are split by ` | `. No string begins with a slash or a point, so no path leaves the folder.
const ARRAYS: &str = "arange(6) | arange(12.).reshape(3, 4) | (eye(4) + 1) | (arange(4) > 1) | \
    random((4, 4), seed=1).rechunk(3) | random((2, 3, 4), seed=1, dtype=float32).rechunk(2) | \
    array([3, 1, 2, 1], dtype=uint8) | (arange(4) * 1j) | LABELLED";
const LABELLED: &str = "arange(12.).reshape(4, 3).with_dims('time', 'x').assign_coords(x=[1, 2, 4], \
    time=(arange(4) * 20).assign_attrs(units='days since 2000-01-01'))";
const ODD_ARRAYS: &str = "zeros(0) | zeros((0, 3)) | zeros((3, 0), int8) | zeros((0, 0)) | ones(()) | \
    ones((1, 1)) | ones((1,) * 64) | full((4, 4), nan) | array([inf, -inf, nan, 1e308]) | \
    array([2**63 - 1, -2**63, 0, -1]) | array([2**64 - 1, 0], dtype=uint64) | array([-128, 127], int8) | \
    arange(6)[arange(6) > 9] | arange(6)[arange(6) > 2] | zeros((0, 2**59)) | zeros((2**30, 0, 2**29)) | \
    arange(2**59) | ones((2**29, 2**30)) | ones((2, 2**40), bool) | ones((2,) * 40) | \
    arange(2**40).rechunk(1) | LABELLED[:0] | LABELLED.assign_coords(time=array([nan, 1e18, -1e300, 0])\
    .assign_attrs(units='days since 2000-01-01')) | LABELLED.assign_coords(time=array([-2**63, -2**62, \
    0, 2**63 - 1]).assign_attrs(units='days since 2000-01-01'))";
const ODD_NUMBERS: &str = "0 | -1 | 1 | 64 | 65 | -65 | 309 | 10**6 | 2**31 - 1 | -2**31 | 2**32 | 2**40 | \
    2**59 | 2**62 | 2**63 - 1 | -2**63 | 1 - 2**63 | 2**63 | 2**64 - 1 | 2**126 - 1 + 2**126 | \
    -2**126 * 2 | nan | inf | -inf | 1e308 | -1e308 | 5e-324 | -0.5 | 1e18";
const OTHERS: &str = "None | True | 1j | '' | 'é💥' | '\\0' | 'x' | '*' | () | [] | [[]] | {} | [None] | \
    ['k', 'k'] | {'i': None} | ... | slice(None) | sum | int8 | (0, 0) | (1,) * 65 | TABLE | SERIES";

const TABLES: &str = "df | df[['i', 'f']] | df[['f', 'u', 'b']] | df[['k', 's']] | df[:0] | df[[]] | log | \
    df.set_index('k')[['i', 'f']] | log.set_index('time') | df.groupby(['k', 'b'])[['f']].max() | \
    df[['i', 'f']].max() | SERIES | SERIES | SERIES | SERIES | SERIES | SERIES";
const SERIES: &str = "df.i | df.i | df.f | df.f | df.s | df.b | df.u | df.n | df.f[:0] | log.code | \
    df.i.astype('int8') | df.set_index('k').f | df.f.max() | df.i.min() | TIME";
const TIMES: &str = "df.t | df.d | df.z | (df.t - df.t.min()) | log.time | df.t.max() | \
    df.i.astype('datetime64[ns]') | to_datetime(df.i, unit='s') | to_timedelta(df.i, unit='ns')";

/// What may stand before a method that this file defines.
const OWNERS: [(&str, &str); 6] = [
    ("pandas/text.rs", "df.s.str | df.s.str | df.k[:0].str | df.n.str | df.s.str.split(ANY).str"),
    ("pandas/time.rs", "TIME.dt"),
    (
        "pandas/groups.rs",
        "TABLE | df.groupby(KEY)[['i', 'f']] | df.groupby(KEY)[KEY] | SERIES.rolling(COUNT) | \
         SERIES.rolling(COUNT, COUNT, True) | log.resample('1s', on='time') | df.resample('YE', on='t').i",
    ),
    ("pandas/", "TABLE"),
    (
        "groups.rs",
        "ARRAY | LABELLED | ARRAY.groupby(ARRAY) | LABELLED.groupby('time.month') | \
         arange(4).groupby(ARRAY, groups=COUNT) | ARRAY.rolling(COUNT, center=True, min_periods=1) | \
         ARRAY.resample(time='MS') | LABELLED.coarsen(time=COUNT, boundary='pad')",
    ),
    ("statistics.rs", "ARRAY | ARRAY.weighted(ARRAY)"),
];

/// What suits the parameters of these names. Any other takes a count.
const SUITED: [(&str, &str); 25] = [
    ("a b x y x1 x2 v condition weights prepend append test_elements structure values", "ARRAY"),
    ("indices sorter repeats group varargs", "COUNT | [0, 2, 1, COUNT] | ARRAY"),
    ("arrays xi", "[ARRAY, ARRAY] | (ARRAY,) * 2"),
    ("axis dim axis1 axis2 source destination", "0 | 0 | 1 | -1 | (0, 1) | 'time'"),
    (
        "shape size s reps chunks windows pad_width sigma shift axes",
        "COUNT | (COUNT, COUNT) | (2, -1)",
    ),
    ("bins range", "COUNT | (0, COUNT) | [(0, 1), (COUNT, 9)] | [-1, 0.5, COUNT]"),
    ("q frac rtol atol rcond d", "0.5 | 0.5 | [0, 0.9]"),
    ("dtype output", "int8 | uint64 | float32 | bool | complex64 | str | 'datetime64[ns]'"),
    ("mode", "'wrap' | 'constant' | 'reflect' | 'clip' | 'edge' | 'nearest' | 'symmetric' | 'r'"),
    ("method", "'nearest' | 'lower' | 'midpoint'"),
    ("coord name names datetime_unit", "'time' | 'x' | 'D'"),
    (
        "order norm side boundary indexing ord",
        "'F' | 'ortho' | 'right' | 'trim' | 'ij' | 'fro' | COUNT",
    ),
    ("path con sql", "'t.csv' | 't.csv' | 't.nc' | 'out' | 'out.csv' | 'out-*.csv'"),
    (
        "by on left_on right_on columns subset keys labels key column index_col usecols parse_dates \
      partition_cols",
        "KEY | KEY | [KEY, KEY]",
    ),
    ("right objs data", "TABLE | [TABLE, TABLE] | {'a': ARRAY} | {'a': [COUNT, None]}"),
    (
        "other others cond value to_replace lower upper left mapper",
        "SERIES | COUNT | 'a' | {KEY: COUNT}",
    ),
    ("func aggfunc", "'sum' | 'median' | ['min', 'std'] | {KEY: 'max'} | {1: COUNT}"),
    ("how keep", "'left' | 'outer' | 'cross' | 'left_anti' | 'all' | 'last'"),
    (
        "pat repl to_strip fillchar sep thousands decimal quotechar comment",
        "'x' | ',' | '(.)' | '💥'",
    ),
    ("rule freq unit", "'D' | 's' | 'ns' | 'ME' | '15min'"),
    ("format date_format", "'%Y-%m-%d' | '%H%z'"),
    ("tz", "'UTC' | 'Asia/Tokyo' | None"),
    (
        "errors orient include inclusive na_position",
        "'coerce' | 'records' | 'number' | 'left' | 'first'",
    ),
    ("suffixes", "('', '') | ('_l', '_r')"),
    ("full_matrices regex expand ascending sort dropna", "True | False"),
];
const KEYS: &str = "'k' | 'k' | 'i' | 'i' | 'f' | 'f' | 's' | 'b' | 't' | 'd' | 'u' | 'n'";

/// What is done with a call.
const USES: &str = "CALL | CALL | CALL | CALL | CALL | CALL.sum() | CALL[::COUNT] | CALL[COUNT:COUNT] | \
    CALL[COUNT] | CALL[ANY, ANY] | CALL OPERATOR ANY | ANY OPERATOR CALL | x = CALL; x[ANY] = ANY; x | \
    CALL.iloc[COUNT:COUNT] | CALL.loc[ANY]";
const OPERATORS: &str = "+ | - | * | / | // | % | ** | << | >> | & | < | == | @";

struct Name {
    /// Its file, under `src/cli/names`.
    file: String,
    spelling: String,
    signature: String,
}

fn names() -> Vec<Name> {
    let row =
        r#"\b(?:array|view|value|frame|(unary)|(binary))\(\s*"([^"]+)",\s*(?:"([^"]*)"|(\w+))?"#;
    let (row, mut names) = (Regex::new(row).unwrap(), Vec::new());
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/cli/names");
    for path in samples::under(&folder) {
        let (source, file) =
            (fs::read_to_string(&path).unwrap(), path.strip_prefix(&folder).unwrap());
        for found in row.captures_iter(&source) {
            let constant = |name| source.split_once(&format!("const {name}:"))?.1.split('"').nth(1);
            let signature = match [1, 2, 4, 5].map(|group| found.get(group).map(|it| it.as_str())) {
                [Some(_), ..] => "x",
                [_, Some(_), ..] => "x1 x2",
                [.., given, name] => given.or_else(|| constant(name?)).unwrap(),
            };
            names.extend(found[3].split(' ').map(|spelling| Name {
                file: file.display().to_string(),
                spelling: spelling.into(),
                signature: signature.replace('\\', ""),
            }));
        }
    }
    assert!(names.len() > 500, "only {} names were found", names.len());
    names
}

pub fn count_names() -> u64 {
    names().len() as u64
}

pub fn programs(_: &Trial) -> Case {
    samples::write_inputs();
    let names = names();
    Box::new(move |trial| {
        let draw = &mut trial.draw;
        let mut call = call(draw, &names[trial.seed as usize % names.len()], None);
        if draw.one_in(5) {
            let is_tabular = call.contains("df") || call.contains("log.");
            let mut others =
                std::iter::repeat_with(|| draw.below(names.len())).map(|at| &names[at]);
            let outer = others.find(|it| it.file.starts_with("pandas") == is_tabular).unwrap();
            call = self::call(draw, outer, Some(call));
        }
        let mut program = expanded(draw, USES).replace("CALL", &call);
        for (name, path) in [("df", "t.csv"), ("log", "log.csv")] {
            if program.split(|c: char| !c.is_alphanumeric()).any(|word| word == name) {
                program = format!("{name} = open('{path}'); {program}");
            }
        }
        let output =
            draw.pick(&["out.zarr", "out.nc", "out.npy", "out.png", "out.parquet", "out.csv"]);
        match draw.below(30) {
            0 => trial.eval(&["--explain", "--", &program]),
            1 => trial.eval(&["-o", output, "--", &program]),
            _ => trial.eval(&["--", &program]),
        };
        [output, "out", "out.csv"].into_iter().for_each(remove);
    })
}

/// A call of `name`, with `first` as its owner or its first argument if that is given.
fn call(draw: &mut Draw, name: &Name, mut first: Option<String>) -> String {
    let (is_member, is_tabular) = (name.spelling.starts_with('.'), name.file.starts_with("pandas"));
    let owners = OWNERS.iter().find(|it| name.file.starts_with(it.0)).map_or("ARRAY", |it| it.1);
    let is_weighted = name.file == "statistics.rs" && name.signature.starts_with("a dim");
    let mut words = name.signature.split_whitespace();
    let callee = if is_member || is_weighted {
        words.next();
        let owner = first.take().unwrap_or_else(|| expanded(draw, owners));
        format!("{owner}.{}", name.spelling.trim_start_matches('.'))
    } else {
        name.spelling.clone()
    };
    if is_member && !callee.ends_with("()") {
        return callee;
    }
    let (mut arguments, mut is_named) = (Vec::new(), false);
    for (at, word) in words.enumerate() {
        let parameter = word.trim_start_matches('*').split('|').next().unwrap();
        let is_given = at == 0 && word != "*" || draw.below(at + 3) < 3 || word == "**";
        is_named |= !is_given || parameter.is_empty();
        let suited = SUITED.iter().find(|it| it.0.split(' ').any(|it| it == parameter));
        let value = match suited.map_or("COUNT", |it| it.1) {
            _ if !is_given || word == "*" => continue,
            _ if let Some(first) = first.take() => first,
            _ if draw.one_in(8) => expanded(draw, "ANY"),
            _ if word == "**" => expanded(draw, "COUNT | (COUNT, COUNT) | [1, COUNT] | 'D' | ANY"),
            "ARRAY" if is_tabular => expanded(draw, "SERIES | SERIES | TABLE | [COUNT] | COUNT"),
            suited => expanded(draw, suited),
        };
        arguments.push(match parameter {
            "" => format!("{}={value}", draw.pick(&["time", "time", "x", "days"])),
            _ if is_named => format!("{parameter}={value}"),
            _ => value,
        });
    }
    format!("{}({})", callee.trim_end_matches("()"), arguments.join(", "))
}

/// One of `choices`, with a choice in turn for each word in capitals.
fn expanded(draw: &mut Draw, choices: &str) -> String {
    let choice = draw.pick(&Vec::from_iter(choices.split(" | ")));
    let words = choice.as_bytes().chunk_by(|a, b| a.is_ascii_uppercase() == b.is_ascii_uppercase());
    let expand = |word| {
        let choices = match str::from_utf8(word).unwrap() {
            "ARRAY" if draw.one_in(4) => ODD_ARRAYS,
            "ARRAY" => ARRAYS,
            "COUNT" if draw.one_in(2) => return format!("({})", expanded(draw, ODD_NUMBERS)),
            "COUNT" => "1 | 2 | 2 | 3",
            "ANY" => draw.pick(&["COUNT", "COUNT", "ARRAY", ODD_ARRAYS, OTHERS, OTHERS]),
            "LABELLED" => LABELLED,
            "TABLE" => TABLES,
            "SERIES" => SERIES,
            "TIME" => TIMES,
            "KEY" => KEYS,
            "OPERATOR" => OPERATORS,
            plain => return plain.into(),
        };
        expanded(draw, choices)
    };
    words.map(expand).collect()
}
