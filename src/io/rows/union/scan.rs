//! The parts of each file that is not pruned, one file after another. Small files share a task.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef, DictionaryArray, Int32Array, new_null_array};
use arrow_schema::{DataType, FieldRef, Schema};

use super::{Files, Member};
use crate::io::rows::conform::{blame, conform};
use crate::io::rows::portions::{Portions, row_limit};
use crate::io::rows::sharing::for_each_file;
use crate::io::rows::{Bounds, Condition, Emit, Parts, ScanRequest, Sizes, Task};
use crate::journal::{self, Spread};
use crate::types::{Batch, Result, plain};

/// To open a file and begin on it takes about as long as to decode this much.
const FILE_COST_BYTES: usize = 64 << 10;
/// What a value that is repeated down a column is taken to need.
const FILLED_BYTES: usize = 8;
/// Fewer compressed files would be unpacked by every worker, for little gain on the driver alone.
const MANY_STREAMS: usize = 4;

pub(super) struct Scan {
    files: Arc<Files>,
    /// `None` if no rows are wanted.
    wanted: Option<Vec<FieldRef>>,
    scans: Vec<FileScan>,
    portions: Portions,
    batch_bytes: usize,
    heap_bytes: usize,
    is_remote: bool,
}

struct FileScan {
    member: usize,
    parts: Arc<dyn Parts>,
    /// The wanted columns that the file lacks.
    absent: Vec<usize>,
}

/// For a file that is read, its parts and the wanted columns that it lacks.
type Planner<'a> = dyn Fn(&Member) -> Result<Option<(Arc<dyn Parts>, Vec<usize>)>> + Sync + 'a;

impl Scan {
    pub(super) fn of_rows(
        files: &Arc<Files>,
        schema: &Schema,
        request: &ScanRequest,
    ) -> Result<Self> {
        let mut left = row_limit(request);
        let needed = files.members.iter().take_while(|member| {
            let is_needed = left > 0;
            left = left.saturating_sub(member.rows.unwrap_or(0));
            is_needed
        });
        let scan = Self::new(files, needed.count(), request.sizes, &|member| {
            let own = member.source.schema();
            let Some(conditions) = conditions_for(member, &own, schema, &request.conditions)?
            else {
                return Ok(None);
            };
            let has = |field: &FieldRef| own.column_with_name(field.name()).is_some();
            let columns = Vec::from_iter(request.columns.iter().filter(|it| has(it)).cloned());
            let absent = (0..request.columns.len()).filter(|&at| !has(&request.columns[at]));
            let rows = request.rows.filter(|_| request.conditions.is_empty());
            let parts = member.source.scan(&ScanRequest {
                columns,
                conditions,
                rows,
                sizes: request.sizes,
            })?;
            Ok(Some((parts, absent.collect())))
        })?;
        Ok(Self { wanted: Some(request.columns.clone()), ..scan })
    }

    pub(super) fn of_types(files: &Arc<Files>, sizes: Sizes) -> Result<Option<Self>> {
        let scan = Self::new(files, files.members.len(), sizes, &|member| {
            Ok(member.source.settling(sizes)?.map(|parts| (parts, Vec::new())))
        })?;
        files.is_stale.store(true, Relaxed);
        Ok(Some(scan).filter(|scan| !scan.scans.is_empty()))
    }

    fn new(files: &Arc<Files>, count: usize, sizes: Sizes, plan: &Planner) -> Result<Self> {
        let is_remote = files.members.iter().any(|member| member.is_remote);
        let plan = |member: usize| {
            let planned = plan(&files.members[member])?;
            Ok(planned.map(|(parts, absent)| FileScan { member, parts, absent }))
        };
        // A scan that may learn opens a channel, which only the job's thread can.
        let scans = match journal::role().is_some() && files.members.iter().any(|it| it.is_inferred)
        {
            true => (0..count).map(plan).collect(),
            false => for_each_file(count, is_remote, &plan),
        };
        let scans = scans.inspect_err(|_| files.is_stale.store(true, Relaxed))?;
        let scans = Vec::from_iter(scans.into_iter().flatten());
        let streams = || scans.iter().filter(|scan| scan.parts.spread() == Spread::Driver);
        let skips = journal::role().is_some() && streams().count() >= MANY_STREAMS;
        if skips {
            let parking = Arc::default();
            streams().for_each(|scan| scan.parts.forgo_turns(&parking));
        }
        let units = scans.iter().map(|scan| {
            let bytes =
                files.members[scan.member].source.size_hint().saturating_add(FILE_COST_BYTES);
            (scan.parts.count(), if scan.parts.is_remote() { usize::MAX } else { bytes })
        });
        let heap_bytes = scans.iter().map(|scan| scan.parts.heap_bytes()).max().unwrap_or(0);
        Ok(Self {
            files: files.clone(),
            wanted: None,
            portions: Portions::new(units, sizes.part_bytes),
            batch_bytes: sizes.batch_bytes,
            heap_bytes: heap_bytes.saturating_add(sizes.batch_bytes),
            // More tasks at once would each fetch a stream from its start.
            is_remote: !skips && scans.iter().any(|scan| scan.parts.is_remote()),
            scans,
        })
    }

    fn read_file(&self, scan: &FileScan, task: Task, emit: Emit) -> Result<()> {
        let (Some(wanted), false) = (&self.wanted, scan.absent.is_empty()) else {
            return scan.parts.read(task, emit);
        };
        let member = &self.files.members[scan.member];
        let values = scan.absent.iter().map(|&at| value_of(member, &wanted[at]));
        let values = values.collect::<Result<Vec<_>>>()?;
        let step = (self.batch_bytes / (FILLED_BYTES * values.len())).max(1);
        let mut filled = Batch::default();
        scan.parts.read(task, &mut |batch| {
            for start in (0..batch.rows).step_by(step) {
                let mut batch = batch.slice(start, step.min(batch.rows - start));
                if filled.rows < batch.rows {
                    let columns = values.iter().map(|value| repeated(value, batch.rows));
                    filled = Batch::new(columns.collect::<Result<_>>()?, batch.rows);
                }
                for (&at, column) in scan.absent.iter().zip(&filled.columns) {
                    batch.columns.insert(at, column.slice(0, batch.rows));
                }
                emit(batch)?;
            }
            Ok(())
        })
    }

    /// A file that fails may have widened, and one that settles has.
    fn noting(&self, outcome: Result<()>) -> Result<()> {
        if outcome.is_err() || self.wanted.is_none() {
            self.files.is_stale.store(true, Relaxed);
        }
        outcome
    }
}

impl Parts for Scan {
    fn count(&self) -> usize {
        self.portions.count()
    }

    fn heap_bytes(&self) -> usize {
        self.heap_bytes
    }

    fn spread(&self) -> Spread {
        self.scans.iter().map(|scan| scan.parts.spread()).max().unwrap_or(Spread::Anywhere)
    }

    fn is_remote(&self) -> bool {
        self.is_remote
    }

    fn read(&self, task: Task, emit: Emit) -> Result<()> {
        let portion = self.portions.of(task.number);
        let task = Task { number: portion.part, count: portion.parts, ..task };
        self.noting(self.scans[portion.units].iter().try_for_each(|scan| {
            task.control.check()?;
            self.read_file(scan, task, emit)
        }))
    }

    fn verify(&self, last: usize) -> Result<()> {
        let portion = self.portions.of(last.min(self.count() - 1));
        let mut outcome = Ok(());
        // Every file is asked, so that one new round serves for all.
        for (at, scan) in self.scans[..portion.units.end].iter().enumerate() {
            let last = if at < portion.units.start { scan.parts.count() - 1 } else { portion.part };
            outcome = outcome.and(scan.parts.verify(last));
        }
        self.noting(outcome)
    }
}

/// The conditions on the file's own columns, or `None` if another rules out all of its rows.
fn conditions_for(
    member: &Member,
    own: &Schema,
    schema: &Schema,
    conditions: &[Condition],
) -> Result<Option<Vec<Condition>>> {
    let mut passed = Vec::new();
    for condition in conditions {
        let Some((_, field)) = schema.fields().find(&condition.column) else { continue };
        match own.fields().find(&condition.column) {
            Some((_, own)) if own.data_type() == field.data_type() => {
                passed.push(condition.clone())
            }
            Some(_) => passed.push(widened(condition, field.data_type().clone())),
            // The column may first appear past the sample.
            None if member.source.may_gain_columns() && !member.partition.has(field.name()) => {}
            None => {
                let value = value_of(member, field)?;
                let is_null = value.logical_null_count() > 0;
                let range = (!is_null)
                    .then(|| repeated(&value, 2).and_then(|it| plain(&it)))
                    .transpose()?;
                if !(condition.may_hold)(&Bounds {
                    range,
                    may_have_nulls: is_null,
                    may_have_values: !is_null,
                }) {
                    return Ok(None);
                }
            }
        }
    }
    Ok(Some(passed))
}

/// `condition` for a file whose column has a narrower type than `data_type`.
fn widened(condition: &Condition, data_type: DataType) -> Condition {
    let inner = condition.may_hold.clone();
    let may_hold = move |bounds: &Bounds| {
        // Numbers that are read as text sort otherwise.
        let keeps_order = !matches!(data_type, DataType::Utf8 | DataType::Binary);
        let range = bounds
            .range
            .clone()
            .filter(|_| keeps_order)
            .and_then(|it| conform(it, &data_type).ok());
        inner(&Bounds { range, ..*bounds })
    };
    Condition { may_hold: Arc::new(may_hold), ..condition.clone() }
}

fn value_of(member: &Member, field: &FieldRef) -> Result<ArrayRef> {
    let value = member.partition.value(field.name(), field.data_type());
    value.map_err(|error| blame(&member.source.name(), Some(field.name()), error))
}

fn repeated(value: &ArrayRef, rows: usize) -> Result<ArrayRef> {
    if value.logical_null_count() > 0 {
        return Ok(new_null_array(value.data_type(), rows));
    }
    let coded =
        DictionaryArray::<Int32Type>::try_new(Int32Array::from(vec![0; rows]), value.clone())?;
    let coded: ArrayRef = Arc::new(coded);
    if *value.data_type() == DataType::Utf8 { Ok(coded) } else { plain(&coded) }
}
