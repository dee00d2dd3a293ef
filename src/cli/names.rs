//! The table from names to library calls, in one file a family. A new function is one row.

pub(super) mod builtins;
mod complex;
mod creation;
mod dtypes;
mod elementwise;
#[cfg(feature = "linalg")]
mod factorisations;
#[cfg(feature = "linalg")]
mod fourier;
pub(super) mod groups;
mod images;
mod indexing;
pub(super) mod labels;
mod measurements;
mod order;
pub(super) mod pandas;
#[cfg(feature = "linalg")]
mod products;
mod reductions;
mod remedies;
mod shape;
mod statistics;
mod views;
mod xarray;

use std::f64::consts;
use std::rc::Rc;
use std::sync::LazyLock;

use foldhash::HashMap;

pub(super) use dtypes::dtype_spelled;

use self::remedies::{GLOBAL, OF_ARRAYS, remedy};
use super::call::{self, Call};
use super::failure::{Failure, Result, fail, suggestion};
use super::session::Session;
use super::table::Frame;
use super::value::{Array, Value};
use crate::array::DynArray;
use crate::types::Number;

pub(super) struct Function {
    /// Split by spaces: `name` is a function, `.name()` a method and `.name` an attribute. The
    /// last two get their array as the first argument.
    spellings: &'static str,
    /// Parameters, split by spaces, with each one's other names after `|`. Those after `*` are
    /// given by keyword only, and `*name` gathers extra arguments into a tuple. `**` takes
    /// any other keyword.
    pub(super) signature: &'static str,
    pub(super) body: Body,
}

#[derive(Clone, Copy)]
pub(super) enum Body {
    Unary(fn(&DynArray) -> DynArray),
    Binary(fn(&DynArray, &DynArray) -> DynArray),
    Array(fn(&Call) -> Result<DynArray>),
    /// In NumPy, the result shares memory with the first argument.
    View(fn(&Call) -> Result<DynArray>),
    /// With `inplace=True`, the result replaces the first argument.
    Frame(fn(&Call) -> Result<Frame>),
    Value(fn(&Call) -> Result<Value>),
}

/// A function as a program named it.
#[derive(Clone)]
pub(super) struct Callee {
    pub(super) function: &'static Function,
    pub(super) name: &'static str,
    pub(super) receiver: Option<Rc<Value>>,
    /// Whether no `np.` came before it, so that it may be one of Python's own.
    is_bare: bool,
}

const CONSTANTS: [(&str, Option<f64>); 5] = [
    ("newaxis", None),
    ("pi", Some(consts::PI)),
    ("e", Some(consts::E)),
    ("nan", Some(f64::NAN)),
    ("inf", Some(f64::INFINITY)),
];

/// The functions that NumPy keeps under `np.random`.
const RANDOM: [&str; 4] = ["random", "uniform", "normal", "integers"];

/// The functions, methods and modules of NumPy that only a build with that feature has.
const OF_LINALG: &str = "linalg matmul dot vdot inner outer tensordot norm vector_norm matrix_norm \
    svd_compressed fft ifft rfft irfft fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn \
    fftshift ifftshift fftfreq rfftfreq";

static TABLE: LazyLock<HashMap<&str, &Function>> = LazyLock::new(|| {
    let families = [
        builtins::ROWS,
        complex::ROWS,
        creation::ROWS,
        elementwise::ROWS,
        #[cfg(feature = "linalg")]
        factorisations::ROWS,
        #[cfg(feature = "linalg")]
        fourier::ROWS,
        images::ROWS,
        indexing::ROWS,
        groups::ROWS,
        labels::ROWS,
        measurements::ROWS,
        order::ROWS,
        #[cfg(feature = "linalg")]
        products::ROWS,
        reductions::ROWS,
        shape::ROWS,
        statistics::ROWS,
        views::ROWS,
        xarray::ROWS,
    ];
    let rows = families.into_iter().flatten();
    rows.flat_map(|row| row.spellings.split(' ').map(move |spelling| (spelling, row))).collect()
});

const fn array(
    spellings: &'static str,
    signature: &'static str,
    build: fn(&Call) -> Result<DynArray>,
) -> Function {
    Function { spellings, signature, body: Body::Array(build) }
}

const fn view(
    spellings: &'static str,
    signature: &'static str,
    build: fn(&Call) -> Result<DynArray>,
) -> Function {
    Function { spellings, signature, body: Body::View(build) }
}

const fn value(
    spellings: &'static str,
    signature: &'static str,
    build: fn(&Call) -> Result<Value>,
) -> Function {
    Function { spellings, signature, body: Body::Value(build) }
}

fn bare_name(spelling: &str) -> &str {
    spelling.trim_matches(['.', '(', ')'])
}

fn callee(spelling: &str, receiver: Option<&Array>, is_bare: bool) -> Option<Callee> {
    let (spelling, function) = TABLE.get_key_value(spelling)?;
    let receiver = receiver.map(|array| Rc::new(Value::Array(array.clone())));
    Some(Callee { function, name: bare_name(spelling), receiver, is_bare })
}

fn in_numpy(name: &str, is_bare: bool) -> Option<Value> {
    if let Some((_, constant)) = CONSTANTS.iter().find(|constant| constant.0 == name) {
        return Some(constant.map_or(Value::None, |float| Value::Number(Number::Float(float))));
    }
    let function = callee(name, None, is_bare).map(Value::Function);
    let dtype = dtypes::named(name).map(Value::DType);
    // `bool` is Python's, and `np.bool` a dtype.
    if is_bare { function.or(dtype) } else { dtype.or(function) }
}

fn numpy_names<'a>() -> impl Iterator<Item = &'a str> {
    let functions = TABLE.keys().copied().filter(|spelling| !spelling.starts_with('.'));
    functions.chain(CONSTANTS.map(|it| it.0)).chain(dtypes::names()).map(|name| -> &str { name })
}

pub(super) fn needs_linalg<T>(name: &str) -> Result<T> {
    fail(format_args!("`{name}` needs the feature `linalg`, which this build lacks"))
}

fn is_left_out(name: &str) -> bool {
    !cfg!(feature = "linalg") && OF_LINALG.split(' ').any(|it| it == name)
}

/// The function `name` of `module`, such as `xr.corr`.
fn in_module(module: &str, name: &str) -> Option<Value> {
    callee(&format!("{module}.{name}"), None, false).map(Value::Function)
}

fn module_names(module: &str) -> impl Iterator<Item = &str> {
    TABLE.keys().filter_map(move |it| it.strip_prefix(module)?.strip_prefix('.'))
}

/// Whether arrays have a method of this name.
fn is_method(name: &str) -> bool {
    TABLE.contains_key(&*format!(".{name}()"))
}

/// What `import` gives for a dotted path.
pub(super) fn module(path: &str) -> Result<Value> {
    Ok(match path {
        "numpy" | "dask.array" => Value::NumPy,
        "pandas" | "dask.dataframe" => Value::Pandas,
        "scipy" | "scipy.ndimage" => Value::SciPy,
        "xarray" => Value::Xarray,
        _ => {
            return fail(
                "only numpy, pandas, xarray, scipy.ndimage, dask.array and dask.dataframe can be imported",
            );
        }
    })
}

/// The meaning of a name that is none of the program's `variables`.
pub(super) fn global<'a>(name: &str, variables: impl Iterator<Item = &'a str>) -> Result<Value> {
    match name {
        "np" | "numpy" | "da" => return Ok(Value::NumPy),
        "scipy" | "ndimage" | "ndi" => return Ok(Value::SciPy),
        "pd" | "pandas" | "dd" => return Ok(Value::Pandas),
        "xr" | "xarray" => return Ok(Value::Xarray),
        _ if is_left_out(name) => return needs_linalg(name),
        _ => {}
    }
    let others = || in_module("ndimage", name).or_else(|| in_module("xr", name));
    in_numpy(name, true).or_else(|| pandas::global(name)).or_else(others).ok_or_else(|| {
        let known = variables.chain(numpy_names()).chain(pandas::global_names());
        let mut hint = remedy(GLOBAL, name).unwrap_or_else(|| suggestion(name, known));
        if hint.is_empty() {
            hint = format!("; if it is an input, give {name}=PATH");
        }
        Failure::new(format_args!("`{name}` is not a known name{hint}"))
    })
}

pub(super) fn attribute(owner: &Value, name: &str, session: &Session) -> Result<Value> {
    let hint = match owner {
        Value::Frame(_) | Value::Accessor(_) => return pandas::attribute(owner, name, session),
        Value::Sequence(_) if name == "tolist" || name == "to_list" => {
            return pandas::attribute(owner, name, session);
        }
        Value::Weighted(_) => match statistics::weighted_method(owner, name) {
            Some(method) => return Ok(Value::Function(method)),
            None => "; it has mean, sum and sum_of_weights".into(),
        },
        Value::Handle(handle) => return handle.attribute(name),
        Value::Pandas => match pandas::global(name) {
            Some(value) => return Ok(value),
            None => suggestion(name, pandas::global_names()),
        },
        Value::NumPy | Value::SciPy if is_left_out(name) => return needs_linalg(name),
        Value::Array(_) if name == "dot" && is_left_out(name) => return needs_linalg(name),
        Value::SciPy if name == "ndimage" => return Ok(Value::SciPy),
        Value::SciPy if let Some(function) = in_module("ndimage", name) => return Ok(function),
        Value::SciPy => match callee(name, None, false).filter(|_| images::has(name)) {
            Some(function) => return Ok(Value::Function(function)),
            None => remedy(GLOBAL, name).unwrap_or_else(|| {
                let filters = numpy_names().filter(|name| images::has(name));
                suggestion(name, filters.chain(module_names("ndimage")))
            }),
        },
        Value::Xarray => match in_module("xr", name) {
            Some(function) => return Ok(function),
            None => suggestion(name, module_names("xr")),
        },
        // NumPy's `convolve` and `correlate` are not SciPy's.
        Value::NumPy if images::has(name) => format!("; there is `ndimage.{name}`"),
        Value::NumPy if name == "number" => return Ok(Value::Text(name.into())),
        Value::NumPy => match in_numpy(name, false) {
            Some(value) => return Ok(value),
            None => remedy(GLOBAL, name).unwrap_or_else(|| suggestion(name, numpy_names())),
        },
        Value::Function(Callee { name: "random", .. }) => match callee(name, None, false) {
            Some(function) if RANDOM.contains(&name) => return Ok(Value::Function(function)),
            _ => format!("; `random` has {}", RANDOM.join(", ")),
        },
        Value::Function(function)
            if let Some(method) = callee(&format!("{}.{name}", function.name), None, false) =>
        {
            return Ok(Value::Function(method));
        }
        Value::Function(Callee { name: module @ ("linalg" | "fft"), .. }) => {
            let hint = suggestion(name, module_names(module));
            return fail(format_args!("`np.{module}` has no attribute `{name}` here{hint}"));
        }
        Value::Array(array) => {
            if let Some(method) = callee(&format!(".{name}()"), Some(array), false) {
                return Ok(Value::Function(method));
            }
            if let Some(attribute) = callee(&format!(".{name}"), Some(array), false) {
                return call::invoke(&attribute, Vec::new(), session);
            }
            if array.lazy.coordinate_names().contains(&name) {
                return labels::coordinate(&array.lazy, name);
            }
            let members = TABLE.keys().filter(|spelling| spelling.starts_with('.'));
            match TABLE.contains_key(name) {
                true => format!("; it is a function: {name}(x)"),
                false => remedy(OF_ARRAYS, name)
                    .unwrap_or_else(|| suggestion(name, members.map(|it| bare_name(it)))),
            }
        }
        _ => String::new(),
    };
    let owner = match owner {
        Value::NumPy => "`np`",
        Value::Pandas => "`pd`",
        Value::SciPy => "`ndimage`",
        Value::Xarray => "`xr`",
        other => other.kind(),
    };
    fail(format_args!("{owner} has no attribute `{name}` here{hint}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reference_lists_every_name() {
        let reference = concat!(
            include_str!("../../docs/cli.md"),
            include_str!("../../docs/images.md"),
            include_str!("../../docs/indexing.md"),
            include_str!("../../docs/linalg.md"),
            include_str!("../../docs/statistics.md")
        );
        let words: Vec<_> = reference.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        let names = TABLE.keys().flat_map(|spelling| bare_name(spelling).split('.'));
        let missing: Vec<_> = names.filter(|name| !words.contains(name)).collect();
        assert_eq!(missing, [""; 0]);
    }
}
