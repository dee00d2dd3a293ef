//! Reading, writing and keeping tables.

use std::path::PathBuf;

use arrow_schema::DataType;

use super::{ByName, frame, time};
use crate::cli::call::{Call, FromValue, Label};
use crate::cli::failure::{Result, fail};
use crate::cli::names::{Function, array, value};
use crate::cli::operators;
use crate::cli::table::{Frame, cells, subscripts};
use crate::cli::value::{Brackets, MAX_ITEMS, Value};
use crate::frame::{LazyFrame, SaveFrame, col};
use crate::io::rows::InputFormat;
use crate::io::rows::csv::CsvOptions;
use crate::io::rows::write::{Compression, TableFormat};
use crate::types::{Number, Origin};

const CSV: &str = "path|filepath_or_buffer|urlpath * sep|delimiter header names index_col usecols dtype \
                   skiprows nrows na_values parse_dates date_format dayfirst thousands decimal \
                   quotechar quoting comment encoding compression low_memory blocksize";

pub(super) const READING: &[Function] = &[
    frame("read_csv", CSV, |c| read_csv(c, CsvOptions::new())),
    frame("read_table", CSV, |c| read_csv(c, CsvOptions::new().separator('\t'))),
    frame("read_parquet", "path engine columns", |c| {
        with_columns(c, read(c, InputFormat::Parquet)?)
    }),
    frame("read_feather", "path columns", |c| with_columns(c, read(c, InputFormat::Ipc)?)),
    frame("read_json", "path * lines nrows", |c| match c.or("lines", false)? {
        true => first_rows(c, read(c, InputFormat::JsonLines)?).map(Frame::from),
        false => fail("only JSON Lines can be read; give lines=True"),
    }),
    frame("read_sql_table", "sql|table_name con * columns", |c| {
        with_columns(c, read_sql(c, false)?)
    }),
    frame("read_sql_query", "sql con", |c| Ok(read_sql(c, true)?.into())),
    frame("read_sql", "sql con", |c| {
        Ok(read_sql(c, c.get::<String>("sql")?.contains(char::is_whitespace))?.into())
    }),
];

pub(super) const WRITING: &[Function] = &[
    value(".compute()", "a", |c| Ok(c.cells()?.into())),
    frame(".persist()", "a", |c| c.cells()?.persist(c.session)),
    frame(".copy()", "a deep", |c| c.cells()),
    array(".to_numpy() .values", "a dtype", |c| {
        c.get::<Value>("a")?.to_array(c.optional("dtype")?)
    }),
    value(".item()", "a", |c| {
        let frame = c.cells()?.upright();
        let start = Frame::from(frame.clone().without_keys().lazy().head(2));
        match &cells::values(&start.series(col(frame.only()?.name())), c.session)?[..] {
            [only] => Ok(only.clone()),
            _ => fail("there is not exactly one value"),
        }
    }),
    value(".tolist() .to_list()", "a", |c| list(&c.frame()?, c)),
    value(".to_csv()", "a path|path_or_buf * sep header index columns", |c| {
        let mut save = save(c, c.get("path")?)?.format(TableFormat::Csv);
        save = save.separator(character(c, "sep")?.unwrap_or(','));
        c.session.write(save.header(c.or("header", true)?))
    }),
    value(".to_parquet()", "a path * engine compression index partition_cols|partition_on", |c| {
        let mut save = save(c, c.get("path")?)?.format(TableFormat::Parquet);
        if c.is_given("compression") {
            save = save.compression(match c.optional::<Value>("compression")? {
                None => Compression::None,
                Some(_) => match c.choice("compression", &["snappy", "gzip", "lz4", "zstd"])? {
                    "snappy" => Compression::Snappy,
                    "gzip" => Compression::Gzip,
                    "lz4" => Compression::Lz4,
                    _ => Compression::Zstd,
                },
            });
        }
        c.session.write(c.labels("partition_cols")?.into_iter().fold(save, SaveFrame::partition_by))
    }),
    value(".to_feather()", "a path", |c| {
        c.session.write(save(c, c.get("path")?)?.format(TableFormat::Ipc))
    }),
    value(".to_json()", "a path|path_or_buf * orient lines", |c| {
        if c.optional::<String>("orient")?.as_deref() != Some("records") || !c.or("lines", false)? {
            return fail("only JSON Lines can be written; give orient=\"records\", lines=True");
        }
        let save = c.frame()?.without_keys().lazy().save(c.get::<String>("path")?);
        c.session.write(c.session.writing.configure_table(save)?.format(TableFormat::JsonLines))
    }),
    value(".to_sql()", "a name con * if_exists index", |c| {
        let save = save(c, format!("{}::{}", database(c)?, c.get::<String>("name")?))?;
        let replaces = c.choice("if_exists", &["fail", "replace"])? == "replace";
        c.session
            .write(if replaces { save.overwrite(true) } else { save }.format(TableFormat::Sqlite))
    }),
];

pub(super) fn list(series: &Frame, call: &Call) -> Result<Value> {
    let series = series.cut(|rows| rows.head(MAX_ITEMS + 1))?;
    Value::sequence(Brackets::List, cells::values(&series, call.session)?)
}

fn read(call: &Call, format: InputFormat) -> Result<LazyFrame> {
    let paths = Vec::from_iter(call.get::<Vec<String>>("path")?.into_iter().map(PathBuf::from));
    Ok(LazyFrame::read(&paths, Some(format), Origin::here("read"))?)
}

fn with_columns(call: &Call, table: LazyFrame) -> Result<Frame> {
    Ok(call.labels("columns")?.map_or_else(|| table.clone(), |names| table.select(names)).into())
}

fn first_rows(call: &Call, table: LazyFrame) -> Result<LazyFrame> {
    Ok(call.optional("nrows")?.map_or_else(|| table.clone(), |rows| table.head(rows)))
}

/// A path, or SQLAlchemy's URL of one.
fn database(call: &Call) -> Result<String> {
    let place = call.get::<String>("con")?;
    Ok(place.strip_prefix("sqlite:///").unwrap_or(&place).into())
}

#[cfg(feature = "sqlite")]
fn read_sql(call: &Call, is_query: bool) -> Result<LazyFrame> {
    let (path, sql) = (database(call)?, call.get::<String>("sql")?);
    Ok(if is_query { LazyFrame::read_sql(path, &sql) } else { LazyFrame::read_sqlite(path, &sql) }?)
}

#[cfg(not(feature = "sqlite"))]
fn read_sql(_: &Call, _: bool) -> Result<LazyFrame> {
    fail("reading a database needs the feature `sqlite`")
}

fn character(call: &Call, name: &str) -> Result<Option<char>> {
    let Some(text) = call.optional::<String>(name)? else { return Ok(None) };
    match Vec::from_iter(text.chars())[..] {
        [only] => Ok(Some(only)),
        ['\\', 't'] => Ok(Some('\t')),
        _ => fail(format_args!("`{name}` here is one character, not {text:?}")),
    }
}

fn csv_options(call: &Call, mut options: CsvOptions) -> Result<CsvOptions> {
    type Setter = fn(CsvOptions, char) -> CsvOptions;
    let marks: [(_, Setter); 5] = [
        ("sep", CsvOptions::separator),
        ("quotechar", CsvOptions::quote),
        ("comment", CsvOptions::comment),
        ("decimal", CsvOptions::decimal),
        ("thousands", CsvOptions::thousands),
    ];
    for (name, set) in marks {
        options = character(call, name)?.into_iter().fold(options, set);
    }
    // Python's csv.QUOTE_MINIMAL, QUOTE_ALL and QUOTE_NONE.
    match call.or("quoting", 0)? {
        0 | 1 => {}
        3 => options = options.quote(None),
        _ => return fail("`quoting` here is 0, 1 or 3"),
    }
    let mut skipped = call.optional::<usize>("skiprows")?;
    match call.optional("header")? {
        Some(Value::Text(word)) if &*word == "infer" => {}
        Some(Value::Number(Number::Bool(_))) => {
            return fail("`header` is None, or a line's number");
        }
        Some(_) => {
            let line = call.get::<usize>("header")?;
            skipped =
                if line > 0 { Some(line.saturating_add(skipped.unwrap_or(0))) } else { skipped };
            options = options.header(true);
        }
        None if call.is_given("header") => options = options.header(false),
        None => {}
    }
    options = skipped.into_iter().fold(options, CsvOptions::skip_rows);
    options = call.labels("names")?.into_iter().fold(options, CsvOptions::names);
    options = call.labels("na_values")?.into_iter().fold(options, CsvOptions::null_values);
    options = call.optional::<String>("encoding")?.into_iter().fold(options, |options, label| {
        // Python's names for what the Encoding Standard calls otherwise.
        options.encoding(
            label.to_lowercase().replace('_', "-").replace("latin-1", "latin1").replace("-sig", ""),
        )
    });
    options =
        call.optional::<String>("date_format")?.into_iter().fold(options, CsvOptions::date_format);
    let day_first = call.optional("dayfirst")?.or(call.is_given("parse_dates").then_some(false));
    options = day_first.into_iter().fold(options, CsvOptions::day_first);
    let fixed = |dtype: &Value| cells::data_type(dtype).map(|it| it.unwrap_or(DataType::Utf8));
    Ok(match call.optional("dtype")? {
        None => options,
        Some(Value::Dict(_)) => {
            let mut types = call.get::<ByName<Value>>("dtype")?.0.into_iter();
            types.try_fold(options, |options, (name, dtype)| {
                fixed(&dtype).map(|it| options.dtype(name, it))
            })?
        }
        Some(dtype) => options.default_dtype(fixed(&dtype)?),
    })
}

fn read_csv(call: &Call, options: CsvOptions) -> Result<Frame> {
    let mut table = first_rows(call, read(call, InputFormat::Csv(csv_options(call, options)?))?)?;
    // The names of the columns that an argument gives by name or by position.
    let chosen = |table: &LazyFrame, argument| -> Result<Vec<String>> {
        let names = Value::texts(call.session.names(table)?)?;
        let name = |item: Value| match item {
            Value::Number(_) => operators::subscript(&names, &item, call.session),
            other => Ok(other),
        };
        let items = match call.optional(argument)? {
            Some(Value::Number(Number::Bool(_))) | None => Vec::new(),
            Some(_) => call.get::<Vec<Value>>(argument)?,
        };
        items.into_iter().map(|it| Ok(Label::from_value(&name(it)?, call.session)?.0)).collect()
    };
    if call.optional::<Value>("usecols")?.is_some() {
        let wanted = chosen(&table, "usecols")?;
        table.select(&wanted).schema()?;
        table =
            table.select(call.session.names(&table)?.into_iter().filter(|it| wanted.contains(it)));
    }
    let (keys, mut dates) = (chosen(&table, "index_col")?, chosen(&table, "parse_dates")?);
    if matches!(call.optional("parse_dates")?, Some(Value::Number(Number::Bool(true)))) {
        dates.clone_from(&keys);
    }
    let mut frame = Frame::from(table);
    for name in dates {
        let format = call.optional::<String>("date_format")?;
        let text = match frame.type_of(&col(&name))? {
            own if own.is_numeric() => col(&name).cast(DataType::Utf8),
            _ => col(&name),
        };
        frame.set(time::parsed(&frame, &text, format.as_deref(), true)?, call.session)?;
    }
    if keys.is_empty() { Ok(frame) } else { subscripts::with_keys(&frame, &keys, call.session) }
}

fn save(call: &Call, path: String) -> Result<SaveFrame> {
    let mut frame = call.frame()?;
    if let Some(names) = call.labels("columns")? {
        frame =
            frame.table_of(names.iter().map(|name| frame.column(name)).collect::<Result<_>>()?)?;
    }
    let frame = if call.or("index", true)? { frame } else { frame.without_keys() };
    call.session.writing.configure_table(frame.lazy().save(path))
}
