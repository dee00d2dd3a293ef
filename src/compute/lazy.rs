//! The trait that all lazy values share, and its forms for tuples and vectors.

#[cfg(feature = "bags")]
use super::bags::{self, BagRef};
use super::calls::Work;
use super::explain::{in_pictures, in_words, is_dry_run};
#[cfg(feature = "tables")]
use super::rounds::{self, Collected};
use super::{Runtime, evaluate};
use crate::graph::NodeRef;
#[cfg(feature = "tables")]
use crate::graph::rows::RowsRef;
use crate::memory::Dense;
use crate::picture::{Diagram, Visualization};
#[cfg(feature = "bags")]
use crate::schedule::calls::Value;
use crate::schedule::calls::Values;
use crate::types::{Error, ErrorKind, Result};

/// A lazy value, or a tuple or vector of them. Values that are computed together share their reads.
///
/// ```
/// use ndtile::prelude::*;
///
/// let x = LazyArray::<i64>::arange(0, 10, 1);
/// let (total, ends) = (x.sum(), vec![x.min(), x.max()]).compute()?;
/// assert_eq!((total, ends), (45, vec![0, 9]));
/// # Ok::<(), ndtile::Error>(())
/// ```
pub trait Compute {
    /// What computing gives.
    type Output;

    /// Evaluates on the default runtime or, inside a closure, on the one that runs the closure.
    fn compute(&self) -> Result<Self::Output> {
        self.compute_on(&Runtime::current()?)
    }

    /// Evaluates on `runtime`.
    fn compute_on(&self, runtime: &Runtime) -> Result<Self::Output> {
        let results = runtime.as_current(|| Requests::of(self)?.run(runtime));
        results.and_then(|mut results| self.take_output(&mut results)).inspect_err(|error| {
            // A closure may handle the error of its own computation.
            if !Runtime::is_nested() && !is_dry_run() {
                runtime.new_context().show_failure(error);
            }
        })
    }

    /// Describes the stages that [`compute`](Self::compute) would run, and runs none.
    fn explain(&self) -> Result<String> {
        self.explain_on(&Runtime::current()?)
    }

    /// Describes the stages that [`compute_on`](Self::compute_on) would run, and runs none.
    fn explain_on(&self, runtime: &Runtime) -> Result<String> {
        runtime.as_current(|| in_words(|| Requests::of(self)?.explain(runtime)))
    }

    /// Draws the operations as they were written, and the stages that [`compute`](Self::compute)
    /// would run. It runs none.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let x = LazyArray::<f64>::random([1_000_000, 1_000_000], 1);
    /// let graphs = (&x + x.t()).mean().visualize()?;
    /// assert!(graphs.dot().contains("mean"));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    fn visualize(&self) -> Result<Visualization> {
        self.visualize_on(&Runtime::current()?)
    }

    /// [`visualize`](Self::visualize), with the plan that `runtime` would follow.
    fn visualize_on(&self, runtime: &Runtime) -> Result<Visualization> {
        runtime.as_current(|| {
            in_pictures(|written, planned| Requests::of(self)?.draw(runtime, written, planned))
        })
    }

    /// Adds the roots of this value, or gives the error that building it met.
    #[doc(hidden)]
    fn request(&self, requests: &mut Requests) -> Result<()>;

    /// Takes one result for each root that `request` added and that is not a write.
    #[doc(hidden)]
    fn take_output(&self, results: &mut Results) -> Result<Self::Output>;
}

/// The roots of one computation.
#[derive(Default)]
pub struct Requests {
    pub(super) arrays: Vec<NodeRef>,
    #[cfg(feature = "tables")]
    pub(super) tables: Vec<RowsRef>,
    #[cfg(feature = "bags")]
    pub(super) bags: Vec<BagRef>,
    /// Delayed calls and futures.
    pub(super) calls: Vec<Work>,
}

/// The values of those roots, in order.
#[derive(Default)]
pub struct Results {
    pub(super) arrays: std::vec::IntoIter<Dense>,
    #[cfg(feature = "tables")]
    pub(super) tables: std::vec::IntoIter<Collected>,
    #[cfg(feature = "bags")]
    pub(super) bags: std::vec::IntoIter<Value>,
    pub(super) calls: Option<<Values as IntoIterator>::IntoIter>,
}

impl Requests {
    fn of(value: &(impl Compute + ?Sized)) -> Result<Self> {
        let mut requests = Self::default();
        value.request(&mut requests)?;
        Ok(requests)
    }

    pub(crate) fn push(&mut self, root: NodeRef) {
        self.arrays.push(root);
    }

    #[cfg(feature = "tables")]
    pub(crate) fn push_table(&mut self, root: RowsRef) {
        self.tables.push(root);
    }

    #[cfg(feature = "bags")]
    pub(crate) fn push_bag(&mut self, root: BagRef) {
        self.bags.push(root);
    }

    /// Computes the arrays, tables and bags.
    pub(super) fn run_parts(self, runtime: &Runtime) -> Result<Results> {
        #[cfg(feature = "bags")]
        if !self.bags.is_empty() {
            let (values, outputs) = bags::compute(&self.bags, runtime)?;
            let others = Self { bags: Vec::new(), ..self }.run_parts(runtime)?;
            // Last, since an output may replace what the others read.
            outputs.publish()?;
            return Ok(Results { bags: values.into_iter(), ..others });
        }
        let mut results = Results::default();
        let arrays = || evaluate::compute(&self.arrays, runtime).map(Vec::into_iter);
        #[cfg(feature = "tables")]
        if !self.tables.is_empty() {
            let tables = rounds::compute(&self.tables, runtime)?;
            // Tables are published last, since an output may replace what the arrays read.
            if !self.arrays.is_empty() {
                results.arrays = arrays()?;
            }
            results.tables = tables.publish()?.into_iter();
            return Ok(results);
        }
        results.arrays = arrays()?;
        Ok(results)
    }

    pub(super) fn draw_parts(self, runtime: &Runtime, planned: &mut Diagram) -> Result<()> {
        #[cfg(feature = "bags")]
        bags::draw(&self.bags, runtime, planned);
        #[cfg(feature = "tables")]
        if !self.tables.is_empty() {
            rounds::draw(&self.tables, runtime, planned)?;
        }
        if self.arrays.is_empty() { Ok(()) } else { evaluate::draw(&self.arrays, runtime, planned) }
    }

    pub(super) fn explain_parts(self, runtime: &Runtime) -> Result<String> {
        #[cfg(feature = "bags")]
        if !self.bags.is_empty() {
            let text = bags::explain(&self.bags, runtime);
            let others = Self { bags: Vec::new(), ..self };
            let is_all = others.arrays.is_empty() && others.tables.is_empty();
            return Ok(if is_all { text } else { text + &others.explain_parts(runtime)? });
        }
        let arrays = || evaluate::explain(&self.arrays, runtime);
        #[cfg(feature = "tables")]
        if !self.tables.is_empty() {
            let tables = rounds::explain(&self.tables, runtime)?;
            return Ok(if self.arrays.is_empty() { tables } else { tables + &arrays()? });
        }
        arrays()
    }
}

impl Results {
    pub(crate) fn take(&mut self) -> Result<Dense> {
        self.arrays.next().ok_or_else(not_requested)
    }

    #[cfg(feature = "tables")]
    pub(crate) fn take_table(&mut self) -> Result<Collected> {
        self.tables.next().ok_or_else(not_requested)
    }

    #[cfg(feature = "bags")]
    pub(crate) fn take_bag(&mut self) -> Result<Value> {
        self.bags.next().ok_or_else(not_requested)
    }
}

pub(super) fn not_requested() -> Error {
    Error::new(ErrorKind::Value, "a result was not requested")
}

/// The arguments of a call that has none.
impl Compute for () {
    type Output = ();

    fn request(&self, _: &mut Requests) -> Result<()> {
        Ok(())
    }

    fn take_output(&self, _: &mut Results) -> Result<()> {
        Ok(())
    }
}

impl<C: Compute + ?Sized> Compute for &C {
    type Output = C::Output;

    fn request(&self, requests: &mut Requests) -> Result<()> {
        C::request(self, requests)
    }

    fn take_output(&self, results: &mut Results) -> Result<Self::Output> {
        C::take_output(self, results)
    }
}

impl<C: Compute> Compute for [C] {
    type Output = Vec<C::Output>;

    fn request(&self, requests: &mut Requests) -> Result<()> {
        self.iter().try_for_each(|value| value.request(requests))
    }

    fn take_output(&self, results: &mut Results) -> Result<Self::Output> {
        self.iter().map(|value| value.take_output(results)).collect()
    }
}

impl<C: Compute> Compute for Vec<C> {
    type Output = Vec<C::Output>;

    fn request(&self, requests: &mut Requests) -> Result<()> {
        self[..].request(requests)
    }

    fn take_output(&self, results: &mut Results) -> Result<Self::Output> {
        self[..].take_output(results)
    }
}

macro_rules! tuples {
    ($(($($type:ident $field:tt),+))*) => {$(
        impl<$($type: Compute),+> Compute for ($($type,)+) {
            type Output = ($($type::Output,)+);

            fn request(&self, requests: &mut Requests) -> Result<()> {
                $(self.$field.request(requests)?;)+
                Ok(())
            }

            fn take_output(&self, results: &mut Results) -> Result<Self::Output> {
                Ok(($(self.$field.take_output(results)?,)+))
            }
        }
    )*};
}

tuples! {
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}
