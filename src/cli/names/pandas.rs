//! pandas' names, in one file a family, and which family each kind of value has.

mod columns;
mod combine;
mod files;
mod groups;
pub(in crate::cli) mod numbers;
mod pivots;
mod reductions;
mod rows;
mod text;
mod time;
mod within;

use std::rc::Rc;

use super::remedies::{OF_TABLES, remedy};
use super::{Callee, Function, bare_name};
use crate::cli::call::{self, Call, FromValue, Label};
use crate::cli::failure::{Result, fail, suggestion};
use crate::cli::session::Session;
use crate::cli::table::{Accessor, Frame, Kind, names, subscripts};
use crate::cli::value::Value;
use crate::frame::Expr;

type Family = &'static [&'static [Function]];

const FUNCTIONS: Family =
    &[files::READING, combine::FUNCTIONS, time::FUNCTIONS, columns::FUNCTIONS, pivots::FUNCTIONS];
const FRAME: Family = &[
    columns::ROWS,
    combine::ROWS,
    files::WRITING,
    groups::MAKING,
    numbers::ROWS,
    pivots::ROWS,
    reductions::ROWS,
    rows::ROWS,
];
/// A table lacks these, so on one they can name columns.
const OF_SERIES: [&str; 9] =
    ["name", "dtype", "item", "str", "dt", "unique", "between", "tolist", "to_list"];
const LIST: Family = &[&[super::value(".tolist() .to_list()", "a", |c| c.get("a"))]];

const fn frame(
    spellings: &'static str,
    signature: &'static str,
    build: fn(&Call) -> Result<Frame>,
) -> Function {
    Function { spellings, signature, body: super::Body::Frame(build) }
}

fn spellings(family: Family) -> impl Iterator<Item = (&'static str, &'static Function)> {
    let rows = family.iter().copied().flatten();
    rows.flat_map(|row| row.spellings.split(' ').map(move |spelling| (spelling, row)))
}

fn find(family: Family, spelling: &str, receiver: Option<&Value>) -> Option<Callee> {
    let (spelling, function) = spellings(family).find(|it| it.0 == spelling)?;
    let receiver = receiver.cloned().map(Rc::new);
    Some(Callee { function, name: bare_name(spelling), receiver, is_bare: false })
}

pub(super) fn global(name: &str) -> Option<Value> {
    match name {
        "NA" | "NaT" => Some(Value::None),
        _ => find(FUNCTIONS, name, None).map(Value::Function),
    }
}

pub(super) fn global_names<'a>() -> impl Iterator<Item = &'a str> {
    spellings(FUNCTIONS).map(|it| -> &str { it.0 })
}

/// What one of NumPy's or Python's functions does instead when it is given a table.
pub(in crate::cli) fn on_tables(callee: &Callee) -> Option<Callee> {
    let name = Some(callee.name).filter(|_| callee.receiver.is_none())?;
    let own = || find(FUNCTIONS, name, None).filter(|_| callee.is_bare);
    find(&[numbers::NUMPY, reductions::NUMPY], name, None).or_else(own)
}

pub(super) fn attribute(owner: &Value, name: &str, session: &Session) -> Result<Value> {
    let is_scalar = matches!(owner, Value::Frame(frame) if frame.borrow().kind == Kind::Scalar);
    let family: Family = match owner {
        Value::Frame(_) if is_scalar => &[time::ROWS, numbers::ROWS, columns::ROWS, files::WRITING],
        Value::Frame(_) => FRAME,
        Value::Accessor(accessor) => match **accessor {
            Accessor::Text(_) | Accessor::Pieces(..) => &[text::ROWS],
            Accessor::Time(_) => &[time::ROWS],
            Accessor::Groups(_) => &[groups::ROWS, within::ROWS],
            Accessor::Rolling(..) => &[groups::ROLLING],
            _ => &[],
        },
        // A method holds its list, so one of a list of methods would nest without bound.
        _ if Vec::<Label>::from_value(owner, session).is_ok() => LIST,
        _ => &[],
    };
    let is_table = matches!(owner, Value::Frame(frame) if frame.borrow().kind == Kind::Table);
    let member = |spelling: String| {
        find(family, &spelling, Some(owner)).filter(|_| !(is_table && OF_SERIES.contains(&name)))
    };
    if let Some(method) = member(format!(".{name}()")) {
        return Ok(Value::Function(method));
    }
    if let Some(attribute) = member(format!(".{name}")) {
        return call::invoke(&attribute, Vec::new(), session);
    }
    let table = match owner {
        Value::Frame(frame) => Some(frame.borrow().clone()),
        Value::Accessor(accessor) => match &**accessor {
            Accessor::Groups(groups) if groups.kind == Kind::Table => {
                Some(groups.table.borrow().clone())
            }
            Accessor::Rolling(frame, ..) => Some(frame.clone()),
            _ => None,
        },
        _ => None,
    };
    let mut columns = Vec::new();
    if let Some(table) = table.filter(|it| matches!(it.kind, Kind::Table | Kind::Totals)) {
        let key = Value::Text(name.into());
        match owner {
            _ if table.column(name).is_err() => columns = names(&table.columns(session)?),
            Value::Accessor(accessor) => return subscripts::of_accessor(accessor, &key, session),
            _ => return subscripts::of_frame(&table, &key, session),
        }
    }
    let known = spellings(family).map(|it| bare_name(it.0)).filter(|known| *known != name);
    let known = columns.iter().map(String::as_str).chain(known.map(|it| -> &str { it }));
    let hint = remedy(OF_TABLES, name).unwrap_or_else(|| suggestion(name, known));
    fail(format_args!("{} has no attribute `{name}` here{hint}", owner.kind()))
}

impl Call<'_> {
    /// The table or Series before a method.
    fn frame(&self) -> Result<Frame> {
        match self.cells()?.upright() {
            scalar if scalar.kind == Kind::Scalar => {
                fail("expected a table or a Series, found a scalar")
            }
            frame => Ok(frame),
        }
    }

    /// The same, for a method of each cell, which totals and scalars have too.
    fn cells(&self) -> Result<Frame> {
        self.get("a")
    }

    fn each(&self, change: impl Fn(&Expr) -> Expr) -> Result<Frame> {
        self.cells()?.map(self.session, |column| Ok(change(column)))
    }

    /// The names of columns.
    fn labels(&self, name: &str) -> Result<Option<Vec<String>>> {
        Ok(self.optional(name)?.map(Label::all))
    }

    /// Which of `words` the argument is. The first is the default.
    pub(super) fn choice(&self, name: &str, words: &[&'static str]) -> Result<&'static str> {
        let given = self.or(name, String::from(words[0]))?;
        match words.iter().find(|word| **word == given) {
            Some(word) => Ok(word),
            None => fail(format_args!("`{name}` here is {}, not {given:?}", words.join(" or "))),
        }
    }

    /// Whether `axis` names the columns.
    fn is_across(&self, default: bool) -> Result<bool> {
        match self.optional::<Label>("axis")?.as_ref().map(|axis| &*axis.0) {
            None => Ok(default),
            Some("0" | "index" | "rows") => Ok(false),
            Some("1" | "columns") => Ok(true),
            Some(other) => fail(format_args!("there is no axis {other}")),
        }
    }
}

/// The entries of a dict whose keys name columns.
struct ByName<T>(Vec<(String, T)>);

impl<T: FromValue> FromValue for ByName<T> {
    fn from_value(value: &Value, session: &Session) -> Result<Self> {
        let entry =
            |(key, value)| Ok((Label::from_value(key, session)?.0, T::from_value(value, session)?));
        value.entries()?.into_iter().map(entry).collect::<Result<_>>().map(Self)
    }
}

impl<T> ByName<T> {
    fn get(&self, name: &str) -> Option<&T> {
        self.0.iter().find(|entry| entry.0 == name).map(|entry| &entry.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reference_lists_every_name() {
        let reference = include_str!("../../../docs/cli-tables.md");
        let words: Vec<_> = reference.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        let others: Family = &[text::ROWS, time::ROWS, groups::ROWS, groups::ROLLING, within::ROWS];
        let names = [FUNCTIONS, FRAME, others].into_iter().flat_map(spellings);
        let missing = names.map(|it| bare_name(it.0)).filter(|name| !words.contains(name));
        assert_eq!(Vec::from_iter(missing), [""; 0]);
    }
}
