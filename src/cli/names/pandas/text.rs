//! The methods of `.str`.

use std::rc::Rc;

use regex::Regex;

use super::frame;
use crate::cli::call::Call;
use crate::cli::failure::{Failure, Result, fail};
use crate::cli::names::{Function, value};
use crate::cli::table::{Accessor, Frame, Kind, subscripts};
use crate::frame::{Expr, TextExpr, lit};

const SEARCH: &str = "a pat case * na regex";
const MATCH: &str = "a pat case * na";

pub(super) const ROWS: &[Function] = &[
    frame(".len()", "a", |c| apply(c, |x| Ok(x.len_chars()))),
    frame(".lower()", "a", |c| apply(c, |x| Ok(x.to_lowercase()))),
    frame(".upper()", "a", |c| apply(c, |x| Ok(x.to_uppercase()))),
    frame(".strip()", "a to_strip", |c| strip(c, TextExpr::strip_chars)),
    frame(".lstrip()", "a to_strip", |c| strip(c, TextExpr::strip_chars_start)),
    frame(".rstrip()", "a to_strip", |c| strip(c, TextExpr::strip_chars_end)),
    frame(".removeprefix()", "a pat|prefix", |c| apply(c, |x| Ok(x.strip_prefix(&pattern(c)?)))),
    frame(".removesuffix()", "a pat|suffix", |c| apply(c, |x| Ok(x.strip_suffix(&pattern(c)?)))),
    frame(".startswith()", "a pat na", |c| any_of(c, TextExpr::starts_with)),
    frame(".endswith()", "a pat na", |c| any_of(c, TextExpr::ends_with)),
    frame(".contains()", SEARCH, |c| search(c, "", "")),
    frame(".match()", MATCH, |c| search(c, r"\A", "")),
    frame(".fullmatch()", MATCH, |c| search(c, r"\A", r"\z")),
    frame(".isdigit()", "a", |c| test(c, |x| Ok(x.contains(r"\A\d+\z")))),
    frame(".count()", "a pat", |c| apply(c, |x| Ok(x.count_matches(&pattern(c)?)))),
    frame(".replace()", "a pat repl n case * regex", |c| {
        let (is_regex, with) = (c.or("regex", false)?, c.get::<String>("repl")?);
        let pattern = expression(c, is_regex)?;
        let with = if is_regex { replacement(&with)? } else { with.replace('$', "$$") };
        apply(c, |x| match c.or("n", -1)? {
            ..=-1 => Ok(x.replace_all(&pattern, &with)),
            1 => Ok(x.replace(&pattern, &with)),
            _ => fail("`n` here is 1 or -1"),
        })
    }),
    frame(".extract()", "a pat * expand", extract),
    frame(".slice()", "a start stop", |c| {
        apply(c, |x| Ok(x.slice_range(c.or("start", 0)?, c.optional("stop")?)))
    }),
    frame(".zfill()", "a width", |c| apply(c, |x| Ok(x.zfill(c.get("width")?)))),
    frame(".rjust()", "a width fillchar", |c| pad(c, TextExpr::pad_start)),
    frame(".ljust()", "a width fillchar", |c| pad(c, TextExpr::pad_end)),
    frame(".cat()", "a others sep", |c| {
        let mut series = series(c)?;
        let other = series.operand(&c.get("others")?, c.session)?;
        Ok(series.series(series.only()? + c.or("sep", String::new())? + other))
    }),
    value(".split()", "a pat * expand regex", |c| {
        let separator = pattern(c)?;
        let is_plain = separator.chars().count() == 1 || regex::escape(&separator) == separator;
        match c.or("regex", !is_plain)? {
            true => fail("`split` here takes plain text; give regex=False"),
            false => Ok(Accessor::Pieces(series(c)?, separator).into()),
        }
    }),
    value(".str", "a", |c| c.get("a")),
    value(".get()", "a i", |c| {
        subscripts::of_accessor(&*c.get::<Rc<Accessor>>("a")?, &c.get("i")?, c.session)
    }),
];

fn series(call: &Call) -> Result<Frame> {
    match &*call.get::<Rc<Accessor>>("a")? {
        Accessor::Text(series) => Ok(series.clone()),
        _ => fail("pick one of the pieces first, as in str.split(\",\").str[0]"),
    }
}

fn apply(call: &Call, function: impl Fn(&TextExpr) -> Result<Expr>) -> Result<Frame> {
    series(call)?.map(call.session, |column| function(&column.str()))
}

/// As in pandas, a missing text fails the test, unless `na` says otherwise.
fn test(call: &Call, function: impl Fn(&TextExpr) -> Result<Expr>) -> Result<Frame> {
    apply(call, |text| Ok(function(text)?.fill_null(call.or("na", false)?)))
}

fn pattern(call: &Call) -> Result<String> {
    call.get("pat")
}

fn expression(call: &Call, is_regex: bool) -> Result<String> {
    let pattern = if is_regex { pattern(call)? } else { regex::escape(&pattern(call)?) };
    Ok(if call.or("case", true)? { pattern } else { format!("(?i){pattern}") })
}

fn search(call: &Call, before: &str, after: &str) -> Result<Frame> {
    let pattern = format!("{before}(?:{}){after}", expression(call, call.or("regex", true)?)?);
    test(call, |text| Ok(text.contains(&pattern)))
}

fn any_of(call: &Call, function: fn(&TextExpr, &str) -> Expr) -> Result<Frame> {
    let ends = call.get::<Vec<String>>("pat")?;
    test(call, |text| {
        Ok(ends.iter().map(|end| function(text, end)).reduce(|a, b| a | b).unwrap_or(lit(false)))
    })
}

fn strip(call: &Call, function: fn(&TextExpr, Option<&str>) -> Expr) -> Result<Frame> {
    apply(call, |text| Ok(function(text, call.optional::<String>("to_strip")?.as_deref())))
}

fn pad(call: &Call, function: fn(&TextExpr, usize, char) -> Expr) -> Result<Frame> {
    let fill = call.or("fillchar", String::from(" "))?.parse();
    let fill = fill.or_else(|_| fail("`fillchar` is one character"))?;
    apply(call, |text| Ok(function(text, call.get("width")?, fill)))
}

/// Python's `\1` and `\g<name>` in the notation of the `regex` crate.
fn replacement(python: &str) -> Result<String> {
    let (mut with, mut rest) = (String::new(), python);
    while let Some((plain, escape)) = rest.split_once('\\') {
        with += &plain.replace('$', "$$");
        let digits = escape.bytes().take(2).take_while(u8::is_ascii_digit).count();
        let group = escape.strip_prefix("g<").and_then(|it| it.split_once('>'));
        let numbered = (digits > 0 && !escape.starts_with('0')).then(|| escape.split_at(digits));
        rest = match (group.or(numbered), escape.bytes().next()) {
            (Some((group, after)), _) => {
                with += &format!("${{{group}}}");
                after
            }
            (_, Some(letter @ (b'\\' | b'n' | b't'))) => {
                with.push(
                    [(b'n', '\n'), (b't', '\t')]
                        .iter()
                        .find(|it| it.0 == letter)
                        .map_or('\\', |it| it.1),
                );
                &escape[1..]
            }
            _ => return fail(format_args!("{python:?} has an escape that is not supported")),
        };
    }
    Ok(with + &rest.replace('$', "$$"))
}

fn extract(call: &Call) -> Result<Frame> {
    let (series, pattern) = (series(call)?, pattern(call)?);
    let (text, compiled) = (series.only()?, Regex::new(&pattern).map_err(Failure::new)?);
    let is_series = compiled.captures_len() == 2 && !call.or("expand", true)?;
    let groups = compiled.capture_names().enumerate().skip(1).map(|(group, name)| {
        let unnamed = || if is_series { text.name() } else { (group - 1).to_string() };
        text.str().extract(&pattern, group).alias(name.map_or_else(unnamed, String::from))
    });
    match Vec::from_iter(groups) {
        none if none.is_empty() => fail("the pattern has no group"),
        groups => Ok(series.with(if is_series { Kind::Series } else { Kind::Table }, groups)),
    }
}
