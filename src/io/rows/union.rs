//! Several files as one table: their rows in order, and their columns matched by name.
//!
//! A column that a file lacks comes from the file's Hive directories, or is null there.

mod hive;
mod scan;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use arrow_schema::{DECIMAL128_MAX_PRECISION, DataType, Fields, Schema, SchemaRef};

pub(super) use self::hive::Partition;
use self::scan::Scan;
use super::{Parts, RowSource, ScanRequest, Sizes};
use crate::types::{Error, ErrorKind, Result, TypeName, canonical, common_type, field, lock};

/// One file.
pub(super) struct Member {
    pub(super) source: Arc<dyn RowSource>,
    /// Whether its types are inferred from its values, so that any column can be read as text.
    pub(super) is_inferred: bool,
    pub(super) is_remote: bool,
    pub(super) rows: Option<usize>,
    pub(super) partition: Partition,
}

#[derive(Clone)]
pub(super) struct Union(Arc<Files>);

struct Files {
    name: String,
    members: Vec<Member>,
    partition_fields: Fields,
    /// The schema, and why the files cannot be read as one if they cannot.
    merged: Mutex<(SchemaRef, Result<()>)>,
    /// Whether a member may have widened since.
    is_stale: AtomicBool,
}

impl Union {
    pub(super) fn new(name: String, members: Vec<Member>) -> Result<Self> {
        let partition_fields = hive::fields(members.iter().map(|member| &member.partition));
        let merged = merge(&members, &partition_fields);
        merged.1.clone()?;
        let (merged, is_stale) = (merged.into(), false.into());
        Ok(Self(Arc::new(Files { name, members, partition_fields, merged, is_stale })))
    }

    fn merged(&self) -> (SchemaRef, Result<()>) {
        let mut merged = lock(&self.0.merged);
        if self.0.is_stale.swap(false, Relaxed) {
            *merged = merge(&self.0.members, &self.0.partition_fields);
        }
        merged.clone()
    }
}

impl RowSource for Union {
    fn name(&self) -> String {
        self.0.name.clone()
    }

    fn schema(&self) -> SchemaRef {
        self.merged().0
    }

    fn may_gain_columns(&self) -> bool {
        self.0.members.iter().any(|member| member.source.may_gain_columns())
    }

    fn size_hint(&self) -> usize {
        self.0.members.iter().map(|member| member.source.size_hint()).fold(0, usize::saturating_add)
    }

    fn scan(&self, request: &ScanRequest) -> Result<Arc<dyn Parts>> {
        let (schema, agreement) = self.merged();
        agreement?;
        Ok(Arc::new(Scan::of_rows(&self.0, &schema, request)?))
    }

    fn settling(&self, sizes: Sizes) -> Result<Option<Arc<dyn Parts>>> {
        Ok(Scan::of_types(&self.0, sizes)?.map(|scan| Arc::new(scan) as _))
    }

    fn objections(&self, sizes: Sizes) -> Vec<Arc<dyn Parts>> {
        let mut all = self.0.members.iter().map(|member| member.source.objections(sizes));
        all.find(|scans| !scans.is_empty()).unwrap_or_default()
    }
}

/// What the files so far make of one column.
struct Merged<'a> {
    name: String,
    data_type: DataType,
    /// The first file that has values for it.
    first: &'a Member,
    /// The first file that states a type other than text, and that type.
    stated: Option<(&'a Member, DataType)>,
}

/// Columns come in the order in which they first appear, and those of the directories last.
fn merge(members: &[Member], partition_fields: &Fields) -> (SchemaRef, Result<()>) {
    let (mut columns, mut places) = (Vec::<Merged>::new(), HashMap::new());
    let (mut agreement, mut last) = (Ok(()), None);
    for member in members {
        let schema = member.source.schema();
        let this = Some((schema.clone(), member.is_inferred));
        if std::mem::replace(&mut last, this.clone()) == this {
            continue;
        }
        for field in schema.fields() {
            let at = *places.entry(field.name().clone()).or_insert(columns.len());
            if at == columns.len() {
                let name = field.name().clone();
                columns.push(Merged {
                    name,
                    data_type: DataType::Null,
                    first: member,
                    stated: None,
                });
            }
            agreement = agreement.and(columns[at].add(member, field.data_type()));
        }
    }
    let stored = columns.into_iter().map(|column| field(column.name, column.data_type));
    let added = partition_fields.iter().filter(|field| !places.contains_key(field.name())).cloned();
    (Arc::new(Schema::new(Fields::from_iter(stored.chain(added)))), agreement)
}

impl<'a> Merged<'a> {
    fn add(&mut self, member: &'a Member, data_type: &DataType) -> Result<()> {
        use DataType::*;
        if self.data_type == Null {
            self.first = member;
        }
        let earlier = match &self.stated {
            Some(stated) => stated.clone(),
            None => (self.first, self.data_type.clone()),
        };
        if !member.is_inferred && !matches!(data_type, Null | Utf8 | Binary) {
            self.stated.get_or_insert_with(|| (member, data_type.clone()));
        }
        let is_guessed = member.is_inferred || self.first.is_inferred;
        let common = match (&self.data_type, data_type) {
            (a, b) if a == b => Some(a.clone()),
            (Null, other) | (other, Null) => Some(other.clone()),
            (Binary, _) | (_, Binary) if self.stated.is_none() => Some(Binary),
            // The text `true` is no number.
            (Boolean, _) | (_, Boolean) if is_guessed => None,
            (&Decimal128(a, a_scale), &Decimal128(b, b_scale)) => {
                let whole = |digits: u8, scale: i8| i16::from(digits) - i16::from(scale);
                let scale = a_scale.max(b_scale);
                let digits =
                    u8::try_from(whole(a, a_scale).max(whole(b, b_scale)) + i16::from(scale));
                digits
                    .ok()
                    .filter(|&it| it <= DECIMAL128_MAX_PRECISION)
                    .map(|it| Decimal128(it, scale))
            }
            // Writers disagree on the name of a list's item.
            (List(a) | LargeList(a), List(b) | LargeList(b))
                if canonical(a.data_type()) == canonical(b.data_type()) =>
            {
                Some(List(field(a.name(), canonical(a.data_type()))))
            }
            (a, b) => common_type(a, b),
        };
        self.data_type = common.or(self.stated.is_none().then_some(Utf8)).ok_or_else(|| {
            let cause = format!(
                "column {:?} is {} in {}, but {} in {}; open them apart, cast it, and use concat",
                self.name,
                TypeName(&earlier.1),
                earlier.0.source.name(),
                TypeName(data_type),
                member.source.name(),
            );
            Error::new(ErrorKind::DType, cause)
        })?;
        Ok(())
    }
}
