//! One step of an evaluation: its work, its shortcut through a dictionary, and the faults of its rows.

use std::sync::{Arc, Mutex, Weak};

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::BooleanBuffer;
use arrow_cast::display::array_value_to_string;
use arrow_schema::DataType;

use super::bind::Id;
use super::choice::truths;
use super::fuse::Run;
use crate::kernel::rows::function::ColumnFn;
use crate::kernel::rows::layout::{look_up, repeated, validity};
use crate::types::{Error, ErrorKind, Origin, Result, lock, plain};

/// How many dictionaries a step remembers its results for, since tasks read different ones at once.
const REMEMBERED_DICTIONARIES: usize = 8;
/// The largest results that it remembers, in bytes. They are outside the budget.
const REMEMBERED_BYTES: usize = 64 << 10;
/// How many characters of a value a message shows.
const SHOWN_CHARS: usize = 80;

pub(super) struct Kernel {
    pub(super) rule: Rule,
    pub(super) function: Box<ColumnFn>,
}

/// What a kernel takes and promises. Unless stated, its columns are equally long and no dictionaries.
pub(super) enum Rule {
    /// Null gives null.
    Pure,
    /// Null gives null, and any other null is a fault, which these words tell after the values.
    Checked(String),
    /// It may give a value for a null.
    SeesNulls,
    /// It reads only which rows are null, so it takes dictionaries.
    NullTest,
    /// A condition and two values, which may be constants. Faults count only in the value chosen.
    Choice,
    /// A user's code. It sees only values that are in the rows.
    Closure,
}

pub(super) enum Work {
    Kernel(Kernel),
    Run(Run),
}

/// A dictionary's values, and the step's results on them.
type Remembered = (Weak<dyn Array>, Vec<ArrayRef>);

pub(super) struct Step {
    work: Work,
    pub(super) args: Vec<Id>,
    pub(super) results: Vec<Id>,
    /// The arguments that no later step uses.
    pub(super) frees: Vec<Id>,
    pub(super) origin: Origin,
    remembered: Mutex<Vec<Remembered>>,
}

/// A node's value in one batch. A constant has one element.
#[derive(Clone)]
pub(super) struct Slot<'a> {
    pub(super) column: ArrayRef,
    faults: Vec<Fault<'a>>,
}

/// Rows, at least one, for which one step had no result.
#[derive(Clone)]
struct Fault<'a> {
    rows: BooleanBuffer,
    operands: Vec<ArrayRef>,
    complaint: &'a str,
    origin: Origin,
}

impl<'a> Slot<'a> {
    pub(super) fn new(column: ArrayRef) -> Self {
        Self { column, faults: Vec::new() }
    }

    pub(super) fn at(slots: &[Option<Self>], id: Id) -> &Self {
        slots[id].as_ref().expect("a slot is filled before its users run, and freed after")
    }

    pub(super) fn checked(&self) -> Result<&ArrayRef> {
        self.faults.first().map_or(Ok(&self.column), |fault| Err(fault.error()))
    }

    /// Takes on the faults of `source`, in all rows or in those of `within`.
    fn inherit(&mut self, source: &Self, within: Option<&BooleanBuffer>) {
        for fault in &source.faults {
            let rows = within.map_or_else(|| fault.rows.clone(), |within| within & &fault.rows);
            match self.faults.iter_mut().find(|it| std::ptr::eq(it.complaint, fault.complaint)) {
                Some(known) => known.rows = &known.rows | &rows,
                None if rows.has_true() => self.faults.push(Fault { rows, ..fault.clone() }),
                None => {}
            }
        }
    }
}

impl Fault<'_> {
    fn error(&self) -> Error {
        let row = self.rows.set_indices().next().unwrap_or(0);
        let show = |operand: &ArrayRef| -> Result<String> {
            let value = plain(&operand.slice(row.min(operand.len() - 1), 1))?;
            let mut text = array_value_to_string(&value, 0)?;
            if let Some((cut, _)) = text.char_indices().nth(SHOWN_CHARS) {
                text.replace_range(cut.., "...");
            }
            Ok(if *value.data_type() == DataType::Utf8 { format!("{text:?}") } else { text })
        };
        let shown = self.operands.iter().map(|it| show(it).unwrap_or_else(|_| "a value".into()));
        let shown = Vec::from_iter(shown).join(" and ");
        self.origin.error(ErrorKind::Value, format_args!("{shown} {}", self.complaint))
    }
}

impl Kernel {
    /// Its result on constants.
    pub(super) fn fold(&self, constants: &[ArrayRef], origin: Origin) -> Result<ArrayRef> {
        let result = (self.function)(constants)?;
        self.fault(constants, &result, origin).map_or(Ok(result), |fault| Err(fault.error()))
    }

    fn fault(&self, operands: &[ArrayRef], result: &ArrayRef, origin: Origin) -> Option<Fault<'_>> {
        let Rule::Checked(complaint) = &self.rule else { return None };
        let mut rows = !result.logical_nulls().filter(|nulls| nulls.null_count() > 0)?.inner();
        for operand in operands {
            if operand.len() == rows.len() {
                rows = &rows & &validity(operand);
            } else if operand.is_null(0) {
                return None;
            }
        }
        rows.has_true().then(|| Fault { rows, operands: operands.to_vec(), complaint, origin })
    }
}

impl Step {
    pub(super) fn new(work: Work, args: Vec<Id>, results: Vec<Id>, origin: Origin) -> Self {
        Self { work, args, results, frees: Vec::new(), origin, remembered: Mutex::default() }
    }

    pub(super) fn run<'a>(&'a self, slots: &mut [Option<Slot<'a>>], rows: usize) -> Result<()> {
        let columns =
            Vec::from_iter(self.args.iter().map(|&id| Slot::at(slots, id).column.clone()));
        let results = self.results_of(&columns, rows).map_err(|error| error.at(self.origin))?;
        for (index, column) in results.into_iter().enumerate() {
            let arg = |at: usize| Slot::at(slots, self.args[at]);
            let mut slot = Slot::new(column);
            match &self.work {
                Work::Run(run) => {
                    run.outputs[index].inputs.iter().for_each(|&at| slot.inherit(arg(at), None));
                }
                Work::Kernel(Kernel { rule: Rule::Choice, .. }) => {
                    slot.inherit(arg(0), None);
                    if !(arg(1).faults.is_empty() && arg(2).faults.is_empty()) {
                        let chosen = truths(&repeated(&plain(&columns[0])?, rows)?);
                        slot.inherit(arg(1), Some(&chosen));
                        slot.inherit(arg(2), Some(&!&chosen));
                    }
                }
                Work::Kernel(kernel) => {
                    (0..columns.len()).for_each(|at| slot.inherit(arg(at), None));
                    slot.faults.extend(kernel.fault(&columns, &slot.column, self.origin));
                }
            }
            slots[self.results[index]] = Some(slot);
        }
        Ok(())
    }

    /// Works on a dictionary's values where that is the one column, and they are fewer than the rows.
    fn results_of(&self, columns: &[ArrayRef], rows: usize) -> Result<Vec<ArrayRef>> {
        let keeps_nulls = matches!(
            self.work,
            Work::Run(_) | Work::Kernel(Kernel { rule: Rule::Pure | Rule::Checked(_), .. })
        );
        let mut varying = (0..columns.len()).filter(|&at| columns[at].len() == rows);
        let (true, Some(at), None) = (keeps_nulls, varying.next(), varying.next()) else {
            return self.apply(columns, rows);
        };
        let codes = columns[at].as_dictionary_opt::<Int32Type>();
        let Some(codes) = codes.filter(|codes| (1..rows).contains(&codes.values().len())) else {
            return self.apply(columns, rows);
        };
        let (values, key) = (codes.values(), Arc::downgrade(codes.values()));
        let remembered = || lock(&self.remembered);
        let known = remembered().iter().find(|it| it.0.ptr_eq(&key)).map(|it| it.1.clone());
        let results = match known {
            Some(results) => results,
            None => {
                let mut columns = columns.to_vec();
                columns[at] = values.clone();
                let results = self.apply(&columns, values.len())?;
                let bytes: usize = results.iter().map(|it| it.get_array_memory_size()).sum();
                if bytes <= REMEMBERED_BYTES {
                    let mut remembered = remembered();
                    remembered.truncate(REMEMBERED_DICTIONARIES - 1);
                    remembered.insert(0, (key, results.clone()));
                }
                results
            }
        };
        results.iter().map(|result| look_up(result, codes.keys())).collect()
    }

    fn apply(&self, columns: &[ArrayRef], rows: usize) -> Result<Vec<ArrayRef>> {
        let prepare = |(at, column): (usize, &ArrayRef)| match &self.work {
            Work::Kernel(Kernel { rule: Rule::NullTest, .. }) => Ok(column.clone()),
            Work::Kernel(Kernel { rule: Rule::Choice, .. }) if at > 0 => plain(column),
            _ => repeated(&plain(column)?, rows),
        };
        let columns: Vec<_> = columns.iter().enumerate().map(prepare).collect::<Result<_>>()?;
        match &self.work {
            Work::Kernel(kernel) => Ok(vec![(kernel.function)(&columns)?]),
            Work::Run(run) => run.apply(&columns, rows),
        }
    }
}
