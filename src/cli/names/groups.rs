//! xarray's groups, periods and windows of arrays, and NumPy's histograms.

use std::rc::Rc;

use super::{Callee, Function, array, bare_name, value};
use crate::array::{
    AxisId, Bins, By, CoarsenedArray, Dataset, DynArray, GroupedArray, Histogram, Remainder,
    RollingArray, Statistic, TimeField,
};
use crate::cli::call::{Call, FromValue};
use crate::cli::failure::{Result, fail, suggestion};
use crate::cli::table::{Frame, names, subscripts};
use crate::cli::value::{Brackets, Value};
use crate::kernel::reduction::{Ddof, ReduceKind};
use crate::types::{DType, Origin};

/// What has methods of its own, and is made of arrays.
pub(in crate::cli) enum Handle {
    Groups(Box<GroupedArray>),
    Rolling(RollingArray),
    Coarsened(CoarsenedArray),
    Times(DynArray),
    Dataset(Dataset),
}

pub(super) const ROWS: &[Function] = &[
    value(".groupby()", "a group * axis|dim groups", groupby),
    value(".resample()", "a * **", |c| match &c.keywords[..] {
        [(time, rule)] => {
            Ok(Handle::Groups(c.array()?.resample(time, rule.to_text()?).into()).into())
        }
        _ => fail("`resample` takes one time and its period, as in resample(time=\"1D\")"),
    }),
    value(".rolling()", "a window axis|dim * center min_periods **", rolling),
    value(".coarsen()", "a windows * boundary **", coarsen),
    value(".dt", "a", |c| Ok(Handle::Times(c.array()?).into())),
    value(".to_dataframe()", "a name", |c| {
        let x = c.array()?;
        let table = Frame::from(x.to_frame(&c.or("name", column_name(&x).to_owned())?));
        let columns = names(&table.columns(c.session)?);
        Ok(subscripts::with_keys(&table, &columns[..x.ndim()?], c.session)?.into())
    }),
    value("histogram", "a bins range density weights", |c| {
        let (bins, weights) = (
            bins(c, &c.or("bins", Value::from(10))?, c.optional("range")?)?,
            c.optional::<DynArray>("weights")?,
        );
        let dtype = weights.as_ref().map_or(Ok(DType::I64), DynArray::dtype)?;
        counted(c, c.array()?.histogram(bins), dtype)
    }),
    value("histogram2d", "x y bins range density weights", histogram2d),
    array("bincount", "x weights minlength", |c| {
        Ok(c.get::<DynArray>("x")?.bincount(c.optional("weights")?.as_ref(), c.or("minlength", 0)?))
    }),
];

const PLAIN: &str = "a dim|axis * skipna";
const SPREAD: &str = "a dim|axis * skipna ddof";

/// A name that starts with `nan` skips NaN by default.
const METHODS: &[Function] = &[
    array(".sum() .nansum()", PLAIN, |c| reduce(c, ReduceKind::Sum)),
    array(".prod() .nanprod()", PLAIN, |c| reduce(c, ReduceKind::Prod)),
    array(".mean() .nanmean()", PLAIN, |c| reduce(c, ReduceKind::Mean)),
    array(".var() .nanvar()", SPREAD, |c| {
        reduce(c, ReduceKind::Var(Ddof::new(c.or("ddof", 0.0)?)))
    }),
    array(".std() .nanstd()", SPREAD, |c| {
        reduce(c, ReduceKind::Std(Ddof::new(c.or("ddof", 0.0)?)))
    }),
    array(".min() .nanmin()", PLAIN, |c| reduce(c, ReduceKind::Min)),
    array(".max() .nanmax()", PLAIN, |c| reduce(c, ReduceKind::Max)),
    array(".median() .nanmedian()", PLAIN, |c| statistic(c, Statistic::rank(None, c.skips_nan()?))),
    array(".quantile() .nanquantile()", "a q dim|axis * skipna", |c| {
        statistic(c, Statistic::rank(Some(c.get("q")?), c.skips_nan()?))
    }),
    array(".count()", "a dim|axis", |c| statistic(c, Statistic::Count)),
    array(".any()", "a dim|axis", |c| statistic(c, Statistic::Any)),
    array(".all()", "a dim|axis", |c| statistic(c, Statistic::All)),
    array(".spread()", "a values", |c| match &*handle(c)? {
        Handle::Groups(groups) => Ok(groups.spread(c.get::<DynArray>("values")?)),
        _ => fail("only groups have `spread`"),
    }),
];

impl From<Handle> for Value {
    fn from(handle: Handle) -> Self {
        Self::Handle(Rc::new(handle))
    }
}

impl Handle {
    pub(in crate::cli) fn kind(&self) -> &'static str {
        match self {
            Self::Groups(_) => "a group-by",
            Self::Rolling(_) => "a rolling window",
            Self::Coarsened(_) => "a coarsening",
            Self::Times(_) => "`.dt`",
            Self::Dataset(_) => "a dataset",
        }
    }

    pub(super) fn attribute(self: &Rc<Self>, name: &str) -> Result<Value> {
        match &**self {
            Self::Times(times) => return Ok(field(times, name)?.into()),
            Self::Dataset(dataset) => return super::xarray::member(dataset, name),
            _ => {}
        }
        let methods = || {
            METHODS
                .iter()
                .flat_map(|row| row.spellings.split(' ').map(move |it| (bare_name(it), row)))
        };
        let Some((name, function)) = methods().find(|method| method.0 == name) else {
            let hint = suggestion(name, methods().map(|method| -> &str { method.0 }));
            return fail(format_args!("{} has no attribute `{name}` here{hint}", self.kind()));
        };
        let receiver = Some(Rc::new(Value::Handle(self.clone())));
        Ok(Value::Function(Callee { function, name, receiver, is_bare: false }))
    }

    /// The operands that groups and an array of one value a group stand for.
    pub(in crate::cli) fn operands(&self, per_group: &Value) -> Result<(DynArray, DynArray)> {
        let Self::Groups(groups) = self else {
            let remedy = if let Self::Dataset(_) = self { "pick an array" } else { "reduce it" };
            return fail(format_args!("{} has no arithmetic; {remedy} first", self.kind()));
        };
        Ok((groups.array().clone(), groups.spread(per_group.to_array(None)?)))
    }
}

pub(super) fn field(times: &DynArray, name: &str) -> Result<DynArray> {
    if name == "season" {
        return fail("a season is only to group by; to pick one, write dt.month.isin([12, 1, 2])");
    }
    Ok(times.time_field(TimeField::named(name, Origin::here("dt"))?))
}

/// What its elements are called in a table, beside its coordinates.
pub(in crate::cli) fn column_name(x: &DynArray) -> &str {
    x.name().filter(|name| !x.coordinate_names().contains(name)).unwrap_or("value")
}

fn handle(call: &Call) -> Result<Rc<Handle>> {
    match call.get("a")? {
        Value::Handle(handle) => Ok(handle),
        other => other.mismatch("groups or windows"),
    }
}

fn reduce(call: &Call, kind: ReduceKind) -> Result<DynArray> {
    statistic(call, Statistic::of(kind, call.skips_nan()?))
}

fn statistic(call: &Call, statistic: Statistic) -> Result<DynArray> {
    let at = Origin::here(call.function);
    Ok(match (&*handle(call)?, call.optional::<Vec<AxisId>>("dim")?) {
        (Handle::Groups(groups), None) => groups.statistic(statistic, at),
        (Handle::Groups(groups), Some(axes)) if groups.is_along(&axes.clone().into(), at)? => {
            groups.statistic(statistic, at)
        }
        (Handle::Rolling(windows), None) => windows.statistic(statistic, at),
        (Handle::Coarsened(cells), None) => cells.statistic(statistic, at),
        _ => return fail("`dim` can only name the axes that are grouped"),
    })
}

fn groupby(call: &Call) -> Result<Value> {
    let mut by = match call.get("group")? {
        Value::Text(name) => By::new(&*name),
        labels => By::new(labels.to_array(None)?),
    };
    if let Some(axes) = call.optional::<Vec<AxisId>>("axis")? {
        by = by.along(axes);
    }
    if let Some(count) = call.optional("groups")? {
        by = by.count(count);
    }
    Ok(Handle::Groups(call.array()?.groupby(by).into()).into())
}

/// The keywords that give a length to a dimension.
fn lengths(call: &Call) -> Result<Vec<(AxisId, usize)>> {
    let length =
        |(name, len): &(String, Value)| Ok((name.into(), usize::from_value(len, call.session)?));
    call.keywords.iter().map(length).collect()
}

fn rolling(call: &Call) -> Result<Value> {
    let (axis, window) = match (&lengths(call)?[..], call.optional("window")?) {
        ([named], None) if !call.is_given("axis") => named.clone(),
        ([], Some(window)) => (call.or("axis", AxisId::from(0))?, window),
        _ => {
            return fail("`rolling` takes one window, as in rolling(time=5) or rolling(5, axis=0)");
        }
    };
    let windows = call.array()?.rolling(axis, window).center(call.or("center", false)?);
    Ok(Handle::Rolling(windows.min_periods(call.or("min_periods", window)?)).into())
}

fn coarsen(call: &Call) -> Result<Value> {
    let remainder = match &*call.or("boundary", String::from("exact"))? {
        "exact" => Remainder::Refuse,
        "trim" => Remainder::Trim,
        "pad" => Remainder::Keep,
        other => return fail(format_args!("`boundary` is exact, trim or pad, not {other:?}")),
    };
    let (x, mut cell) = (call.array()?, lengths(call)?);
    match call.optional::<Vec<usize>>("windows")? {
        None if !cell.is_empty() => {}
        Some(lens) if lens.len() == x.ndim()? => {
            cell.extend((0usize..).map(AxisId::from).zip(lens))
        }
        _ => return fail("`coarsen` takes windows by name, or a tuple of one for each axis"),
    }
    Ok(Handle::Coarsened(x.coarsen(cell).remainder(remainder)).into())
}

fn bins(call: &Call, bins: &Value, range: Option<Vec<f64>>) -> Result<Bins> {
    let Value::Number(_) = bins else {
        return match bins {
            Value::Text(_) => fail("`bins` is a number or edges; no rule estimates them here"),
            edges => Ok(Bins::Edges(edges.to_array(None)?)),
        };
    };
    let count = usize::from_value(bins, call.session)?;
    match range.as_deref() {
        None => Ok(Bins::Count(count)),
        Some(&[low, high]) => Ok(Bins::Range(count, low, high)),
        Some(_) => fail("a `range` is two numbers"),
    }
}

/// NumPy's tuple of the counts, as `dtype`, and the edges.
fn counted(call: &Call, mut histogram: Histogram, dtype: DType) -> Result<Value> {
    if let Some(weights) = call.optional::<DynArray>("weights")? {
        histogram = histogram.weights(weights);
    }
    let counts = if call.or("density", false)? {
        histogram.density()
    } else {
        histogram.counts().astype(dtype)
    };
    if !counts.is_pending() {
        counts.shape()?;
    }
    Value::sequence(
        Brackets::Tuple,
        std::iter::once(counts).chain(histogram.edges()).map(Value::from),
    )
}

fn histogram2d(call: &Call) -> Result<Value> {
    let each = match call.or("bins", Value::from(10))? {
        Value::Sequence(pair) if pair.items.len() == 2 => pair.items.to_vec(),
        shared => vec![shared; 2],
    };
    let ranges = match call.optional::<Vec<Vec<f64>>>("range")?.as_deref() {
        None => [None, None],
        Some([x, y]) => [Some(x.clone()), Some(y.clone())],
        Some(_) => return fail("`range` is two pairs of numbers"),
    };
    let (x, y) = (call.get::<DynArray>("x")?, call.get::<DynArray>("y")?);
    // NumPy stacks the two, and keeps a given range in double precision.
    let dtype = if ranges[0].is_some() { DType::F64 } else { x.dtype()?.promote(y.dtype()?) };
    let [x, y] = [x, y].map(|it| it.real_only(Origin::here("histogram2d")).astype(dtype));
    let [x_range, y_range] = ranges;
    let histogram =
        x.histogram(bins(call, &each[0], x_range)?).against(y, bins(call, &each[1], y_range)?);
    counted(call, histogram, DType::F64)
}
