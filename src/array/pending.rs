//! Arrays whose shape is unknown until data is read, such as a column of a table.
//!
//! Such an array is a recipe, and so is whatever is built on it [`lazily`](DynArray::lazily). Anything
//! else that looks at it follows the recipe first, on the current runtime, and the result is kept.

use std::sync::{Arc, OnceLock};

use super::dynamic::{Built, DynArray, State};
use super::mask::Masked;
use crate::memory::on_no_tasks_account;
use crate::types::{Result, drop_links};

type Build = dyn Fn(&[DynArray]) -> DynArray + Send + Sync;

pub(super) struct Recipe {
    inputs: Vec<DynArray>,
    build: Box<Build>,
    outcome: OnceLock<Result<Built>>,
    masked: Option<Masked>,
}

impl Recipe {
    /// An error is kept too, so that all who look at the array see the same.
    pub(super) fn outcome(&self) -> &Result<Built> {
        self.outcome.get().unwrap_or_else(|| {
            let outcome = self.follow().cloned();
            self.outcome.get_or_init(|| outcome)
        })
    }

    /// Keeps only successes, so that a computation which was cancelled can be run again.
    pub(super) fn follow(&self) -> Result<&Built> {
        let mut path = vec![self];
        while let Some(&recipe) = path.last() {
            let depth = path.len();
            if recipe.outcome.get().is_none() {
                path.extend(recipe.inputs.iter().filter_map(DynArray::unfollowed));
            }
            if path.len() == depth {
                if recipe.outcome.get().is_none() {
                    let built =
                        on_no_tasks_account(|| (recipe.build)(&recipe.inputs).into_built())?;
                    recipe.outcome.get_or_init(|| Ok(built));
                }
                path.pop();
            }
        }
        self.outcome().as_ref().map_err(Clone::clone)
    }
}

impl Drop for Recipe {
    fn drop(&mut self) {
        drop_links(self, |recipe| {
            std::mem::take(&mut recipe.inputs).into_iter().filter_map(|input| match input.state {
                State::Pending(recipe) => Some(recipe),
                _ => None,
            })
        });
    }
}

impl DynArray {
    /// The array that `build` gives once it is needed. It may compute.
    pub(crate) fn pending(
        inputs: Vec<Self>,
        build: impl Fn(&[Self]) -> Self + Send + Sync + 'static,
    ) -> Self {
        let recipe =
            Recipe { inputs, build: Box::new(build), outcome: OnceLock::new(), masked: None };
        Self { state: State::Pending(Arc::new(recipe)) }
    }

    /// This pending array, which remembers the mask that picks it.
    pub(super) fn knowing(self, masked: Masked) -> Self {
        let build = Box::new(|inputs: &[Self]| inputs[0].clone());
        let recipe =
            Recipe { inputs: vec![self], build, outcome: OnceLock::new(), masked: Some(masked) };
        Self { state: State::Pending(Arc::new(recipe)) }
    }

    /// The mask that picks it, whether or not that has been read.
    pub(super) fn masked(&self) -> Option<&Masked> {
        if let State::Pending(recipe) = &self.state { recipe.masked.as_ref() } else { None }
    }

    /// Whether asking for its shape would read data.
    pub(crate) fn is_pending(&self) -> bool {
        self.unfollowed().is_some()
    }

    fn unfollowed(&self) -> Option<&Recipe> {
        match &self.state {
            State::Pending(recipe) if recipe.outcome.get().is_none() => Some(recipe),
            _ => None,
        }
    }

    /// Builds on `inputs`: now if all their shapes are known, and otherwise once they are.
    pub(crate) fn lazily<const N: usize>(
        inputs: [&Self; N],
        build: impl Fn([&Self; N]) -> Self + Send + Sync + 'static,
    ) -> Self {
        if !inputs.iter().any(|input| input.is_pending()) {
            return build(inputs);
        }
        Self::pending(inputs.map(Self::clone).into(), move |inputs| {
            build(std::array::from_fn(|at| &inputs[at]))
        })
    }

    /// [`lazily`](Self::lazily), on any number of inputs.
    pub(crate) fn lazily_all(
        inputs: Vec<Self>,
        build: impl Fn(&[Self]) -> Self + Send + Sync + 'static,
    ) -> Self {
        if inputs.iter().any(Self::is_pending) {
            Self::pending(inputs, build)
        } else {
            build(&inputs)
        }
    }

    /// [`then`](Self::then), lazily.
    pub(crate) fn later(
        &self,
        build: impl Fn(&Built) -> Result<Built> + Send + Sync + 'static,
    ) -> Self {
        Self::lazily([self], move |[x]| x.then(&build))
    }
}
