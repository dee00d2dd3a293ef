//! Binds a call's arguments to a function's parameters, and converts them for the library.

use std::rc::Rc;

use super::failure::{Failure, Result, fail, suggestion};
use super::names::{Body, Callee, builtins, pandas};
use super::session::Session;
use super::table::{Accessor, Frame, subscripts};
use super::value::{Brackets, Value};
use crate::array::{Axes, AxisId, DynArray, ReduceAxes, keepdims};
use crate::types::{DType, Number};

pub(super) struct Argument<'a> {
    pub(super) keyword: Option<&'a str>,
    pub(super) at: usize,
    pub(super) value: Value,
}

/// A call whose arguments are bound. A function's body asks for them by their first names.
pub(super) struct Call<'a> {
    pub(super) session: &'a Session,
    pub(super) function: &'static str,
    parameters: Vec<Parameter>,
    /// The arguments that `**` took, in order.
    pub(super) keywords: Vec<(String, Value)>,
}

struct Parameter {
    /// Split by `|`.
    names: &'static str,
    /// The value, and its place unless it is the array before a method.
    given: Option<(Value, Option<usize>)>,
}

/// What an argument can be converted to.
pub(super) trait FromValue: Sized {
    fn from_value(value: &Value, session: &Session) -> Result<Self>;
}

/// An array or a plain number, which stays weak.
pub(super) struct Operand(pub(super) DynArray);

/// The name of a column. pandas numbers those that have none.
pub(super) struct Label(pub(super) String);

impl Label {
    pub(super) fn all(labels: Vec<Self>) -> Vec<String> {
        labels.into_iter().map(|label| label.0).collect()
    }
}

pub(super) fn call(callee: &Value, arguments: Vec<Argument>, session: &Session) -> Result<Value> {
    let has_tables = arguments.iter().any(|argument| argument.value.is_tabular());
    match (callee, &arguments[..]) {
        (Value::Function(callee), _)
            if has_tables && let Some(other) = pandas::on_tables(callee) =>
        {
            invoke(&other, arguments, session)
        }
        (Value::Function(callee), _) => match builtins::on_plain_numbers(callee, &arguments) {
            Some(number) => number.map(Value::Number),
            None => invoke(callee, arguments, session),
        },
        (&Value::DType(dtype), [Argument { keyword: None, value, .. }]) => {
            Ok(value.to_array(Some(dtype))?.into())
        }
        (Value::DType(dtype), _) => fail(format_args!("`{dtype}` takes one argument")),
        (other, _) => other.mismatch("a function to call"),
    }
}

pub(super) fn invoke(
    callee: &Callee,
    arguments: Vec<Argument>,
    session: &Session,
) -> Result<Value> {
    let call = Call::bind(callee, arguments, session)?;
    Ok(match callee.function.body {
        Body::Unary(build) => build(&call.get("x")?).into(),
        Body::Binary(build) => {
            build(&call.get::<Operand>("x1")?.0, &call.get::<Operand>("x2")?.0).into()
        }
        Body::Array(build) => build(&call)?.into(),
        Body::View(build) => match call.parameters.first().and_then(|first| first.given.as_ref()) {
            Some((Value::Array(base), _)) => Value::Array(base.view(build(&call)?)),
            _ => build(&call)?.into(),
        },
        Body::Value(build) => build(&call)?,
        Body::Frame(build) => match callee.receiver.as_deref() {
            Some(Value::Frame(shared)) if call.or("inplace", false)? => {
                subscripts::replace(shared, build(&call)?).map(|()| Value::None)?
            }
            _ => build(&call)?.into(),
        },
    })
}

impl Parameter {
    fn names(&self) -> impl Iterator<Item = &'static str> {
        self.names.trim_start_matches('*').split('|')
    }
}

impl<'a> Call<'a> {
    fn bind(callee: &Callee, arguments: Vec<Argument>, session: &'a Session) -> Result<Self> {
        let (function, signature) = (callee.name, callee.function.signature);
        let words = || signature.split_whitespace();
        let room = words().take_while(|&word| word != "*").count();
        let parameter = |names| Parameter { names, given: None };
        let mut parameters: Vec<_> =
            words().filter(|&word| word != "*" && word != "**").map(parameter).collect();

        let (named, unnamed): (Vec<_>, Vec<_>) =
            arguments.into_iter().partition(|argument| argument.keyword.is_some());
        let receiver = callee.receiver.iter().map(|owner| (Value::clone(owner), None));
        let unnamed = unnamed.into_iter().map(|argument| (argument.value, Some(argument.at)));
        let mut positional: Vec<_> = receiver.chain(unnamed).collect();
        if positional.len() > room {
            if !parameters[..room].last().is_some_and(|last| last.names.starts_with('*')) {
                let most = room - usize::from(callee.receiver.is_some());
                return fail(format_args!("`{function}` takes at most {most} by position"));
            }
            let (at, rest) = (positional[room - 1].1, positional.split_off(room - 1));
            let rest = rest.into_iter().map(|(value, _)| value);
            positional.push((Value::sequence(Brackets::Tuple, rest)?, at));
        }
        parameters.iter_mut().zip(positional).for_each(|(slot, given)| slot.given = Some(given));

        let mut keywords: Vec<(String, Value)> = Vec::new();
        for Argument { keyword, at, value } in named {
            let keyword = keyword.unwrap_or("");
            // A method's owner has no keyword, so that `assign(a=...)` can name a column.
            let mut others = parameters.iter_mut().skip(usize::from(callee.receiver.is_some()));
            let problem = match others.find(|it| it.names().any(|n| n == keyword)) {
                Some(Parameter { given: given @ None, .. }) => {
                    *given = Some((value, Some(at)));
                    continue;
                }
                None if !signature.ends_with("**") => unknown_keyword(
                    function,
                    keyword,
                    &parameters[usize::from(callee.receiver.is_some())..],
                ),
                None if keywords.iter().all(|(known, _)| known != keyword) => {
                    keywords.push((keyword.into(), value));
                    continue;
                }
                _ => format!("`{function}` is given `{keyword}` twice"),
            };
            return Err(Failure::new(problem).at(at));
        }
        Ok(Self { session, function, parameters, keywords })
    }

    /// Whether an argument is there, be it `None`.
    pub(super) fn is_given(&self, name: &str) -> bool {
        self.parameters.iter().any(|it| it.names().next() == Some(name) && it.given.is_some())
    }

    /// An argument that may be left out, or be `None`.
    pub(super) fn optional<T: FromValue>(&self, name: &str) -> Result<Option<T>> {
        let parameter = self.parameters.iter().find(|it| it.names().next() == Some(name));
        match parameter.and_then(|parameter| parameter.given.as_ref()) {
            None | Some((Value::None, _)) => Ok(None),
            Some((value, at)) => T::from_value(value, self.session).map(Some).map_err(|failure| {
                let cause = failure.message().unwrap_or("");
                let named = Failure::new(format_args!("`{name}` of `{}`: {cause}", self.function));
                at.iter().fold(named, |failure, &at| failure.at(at))
            }),
        }
    }

    pub(super) fn get<T: FromValue>(&self, name: &str) -> Result<T> {
        let missing = || Failure::new(format_args!("`{}` needs `{name}`", self.function));
        self.optional(name)?.ok_or_else(missing)
    }

    pub(super) fn or<T: FromValue>(&self, name: &str, default: T) -> Result<T> {
        Ok(self.optional(name)?.unwrap_or(default))
    }

    /// The argument `a`, by which NumPy's functions take their array.
    pub(super) fn array(&self) -> Result<DynArray> {
        self.get("a")
    }

    /// The argument `axis`, or else every axis.
    pub(super) fn axes(&self) -> Result<Axes> {
        Ok(self.optional::<Vec<AxisId>>("axis")?.map_or_else(|| (..).into(), Axes::from))
    }

    /// xarray's `skipna`, which a name that starts with `nan` has by default.
    pub(super) fn skips_nan(&self) -> Result<bool> {
        self.or("skipna", self.function.starts_with("nan"))
    }

    /// The form of a function that keeps NaN, or the one that [skips it](Self::skips_nan).
    pub(super) fn by_skipna<F>(&self, keeping: F, skipping: F) -> Result<F> {
        Ok(if self.skips_nan()? { skipping } else { keeping })
    }

    pub(super) fn reduced_axes(&self) -> Result<ReduceAxes> {
        // NumPy lets a scalar be reduced along its first or last axis.
        let array = self.array()?;
        let is_scalar = !array.is_pending() && array.ndim()? == 0;
        if is_scalar
            && matches!(
                self.optional::<Vec<isize>>("axis").ok().flatten().as_deref(),
                Some([0 | -1])
            )
        {
            return Ok((..).into());
        }
        Ok(if self.or("keepdims", false)? { keepdims(self.axes()?) } else { self.axes()?.into() })
    }
}

fn unknown_keyword(function: &str, keyword: &str, parameters: &[Parameter]) -> String {
    let mut hint = suggestion(keyword, parameters.iter().flat_map(Parameter::names));
    if hint.is_empty() && !parameters.is_empty() {
        let known: Vec<_> = parameters.iter().filter_map(|it| it.names().next()).collect();
        hint = format!("; it has {}", known.join(", "));
    }
    format!("`{function}` has no argument `{keyword}`{hint}")
}

macro_rules! from_value {
    (|$value:ident, $session:ident| $($($type:ty),+ => $convert:expr;)*) => {$($(
        impl FromValue for $type {
            #[allow(unused_variables, reason = "only numbers need the session")]
            fn from_value($value: &Value, $session: &Session) -> Result<Self> {
                $convert
            }
        }
    )+)*};
}

from_value! { |value, session|
    Value => Ok(value.clone());
    DynArray => value.to_array(None);
    Operand => value.to_operand().map(Operand);
    DType => value.to_dtype();
    String => value.to_text().map(String::from);
    AxisId => match value {
        Value::Text(name) => Ok(AxisId::from(&**name)),
        position => session.integer::<isize>(position).map(AxisId::from),
    };
    Label => match value {
        Value::Number(Number::Int(number)) => Ok(Label(number.to_string())),
        other => other.to_text().map(|text| Label(text.into())),
    };
    Frame => match value {
        Value::Frame(frame) => Ok(frame.borrow().clone()),
        other => other.mismatch("a table or a Series"),
    };
    Rc<Accessor> => match value {
        Value::Accessor(accessor) => Ok(accessor.clone()),
        other => other.mismatch("a part of a table"),
    };
    Number => session.number(value);
    bool, f64 => session.number(value).map(Number::to);
    u8, i32, i64, isize, i128, u64, usize => session.integer(value);
}

/// A tuple or a list, or one item for a list of one.
impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: &Value, session: &Session) -> Result<Self> {
        match value {
            Value::Sequence(list) => {
                list.items.iter().map(|it| T::from_value(it, session)).collect()
            }
            single => Ok(vec![T::from_value(single, session)?]),
        }
    }
}
