//! Writes, which are lazy like everything else so that they can share a pass with other results.

mod fresh;
mod update;

use std::path::{Path, PathBuf};

use super::dynamic::Built;
use super::{AxisId, Dataset, DynArray, LazyArray};
use crate::compute::{Compute, Requests, Results, Runtime};
use crate::graph::{Node, NodeRef};
use crate::io::remote::shown;
use crate::io::{self, ArraySpec, Attributes, Codec, Contents, Form, Placement, WriteOptions};
use crate::journal;
use crate::types::{DType, Dims, Element, Error, ErrorKind, Origin, Result, Value};

/// A pending write. Computing it leaves the whole new output or, on failure, whatever was there.
///
/// ```
/// use ndtile::prelude::*;
/// # let temporary = tempfile::tempdir().unwrap();
/// # let folder = temporary.path();
///
/// let (x, path) = (LazyArray::<f64>::ones([4]), folder.join("x.npy"));
/// x.save(&path).compute()?;
/// assert!((&x + 1.0).save(&path).compute().is_err());
/// (&x + 1.0).save(&path).overwrite(true).compute()?;
/// assert_eq!(LazyArray::<f64>::open(&path)?.sum().compute()?, 8.0);
/// # Ok::<(), ndtile::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing is written until this is computed"]
pub struct Save {
    subject: Subject,
    path: PathBuf,
    options: WriteOptions,
    zarr_format: u8,
    update: Option<Update>,
    pack: Option<Pack>,
    origin: Origin,
}

#[derive(Clone, Debug)]
enum Subject {
    Array(DynArray),
    Dataset(Dataset),
    /// Groups by their paths from the first, each after those around it.
    #[cfg(feature = "cli")]
    Groups(Vec<(String, Dataset)>),
}

/// A write into arrays that exist.
#[derive(Clone, Debug)]
enum Update {
    Region(Dims),
    Append(AxisId),
}

#[derive(Clone, Copy, Debug)]
struct Pack {
    dtype: DType,
    scale: f64,
    offset: f64,
}

/// What a save writes: its contents, and the values of each of their arrays.
struct Draft {
    contents: Contents,
    nodes: Vec<NodeRef>,
}

impl Save {
    #[track_caller]
    fn new(subject: Subject, path: &Path) -> Self {
        let (path, options, origin) = (path.into(), WriteOptions::default(), Origin::here("save"));
        Self { subject, path, options, zarr_format: 3, update: None, pack: None, origin }
    }

    /// A write of nested groups, which are given by their paths from the first and in order.
    #[cfg(feature = "cli")]
    pub(crate) fn of_groups(groups: Vec<(String, Dataset)>, path: &Path) -> Self {
        Self::new(Subject::Groups(groups), path)
    }

    /// Whether to replace an existing output, which may be one of the inputs. By default that is
    /// an error.
    pub fn overwrite(mut self, overwrite: bool) -> Self {
        self.options.overwrite = overwrite;
        self
    }

    /// How to compress the chunks, in a format that has them.
    pub fn codec(mut self, codec: Codec) -> Self {
        self.options.codec = Some(codec);
        self
    }

    /// The version of a new Zarr output: 2, or by default 3.
    pub fn zarr_format(mut self, version: u8) -> Self {
        (self.zarr_format, self.options.zarr_v2) = (version, version == 2);
        self
    }

    /// Groups the chunks of a new Zarr array into files of this shape.
    pub fn shards(mut self, shape: impl ndarray::IntoDimension) -> Self {
        self.options.shards = Some(super::view::dims(shape));
        self
    }

    /// Writes into an existing array, from the index `start` on. The values are converted as by
    /// [`append`](Self::append), and coordinates must agree with the stored ones there.
    pub fn region(mut self, start: impl ndarray::IntoDimension) -> Self {
        self.update = Some(Update::Region(super::view::dims(start)));
        self
    }

    /// Extends an existing array along `axis`, and with it the coordinates along that axis, in
    /// their stored units. The other axes and their coordinates must agree. The values are packed
    /// as the array's attributes say, and one that its dtype would change is an error.
    pub fn append(mut self, axis: impl Into<AxisId>) -> Self {
        self.update = Some(Update::Append(axis.into()));
        self
    }

    /// Stores `(value - offset) / scale`, rounded to the integer `dtype`, with the attributes that
    /// undo it. NaN becomes the least value of a signed dtype and the greatest of an unsigned one.
    /// A value that the rest of the range cannot hold is an error.
    pub fn pack(mut self, dtype: DType, scale: f64, offset: f64) -> Self {
        self.pack = Some(Pack { dtype, scale, offset });
        self
    }

    /// `joins` is whether the file stays, as it does if `name` is the one that the caller gave.
    fn draft(&self, file: &Path, name: Option<&str>, joins: bool) -> Result<Draft> {
        match (&self.subject, &self.update) {
            (_, Some(_)) if self.pack.is_some() => {
                Err(self.refuse("an existing array keeps its packing"))
            }
            (Subject::Array(array), None) => self.draft_array(array, file, name),
            (Subject::Dataset(dataset), None) => {
                self.draft_dataset(dataset, file, name.unwrap_or(""), joins)
            }
            (Subject::Array(array), Some(update)) => self.update_array(array, update, file, name),
            (Subject::Dataset(dataset), Some(update)) => {
                self.update_dataset(dataset, update, file, name.unwrap_or(""))
            }
            #[cfg(feature = "cli")]
            (Subject::Groups(groups), _) => {
                let top = name.unwrap_or("");
                let mut whole = Draft::new(Form::Group, top, Attributes::default());
                for (path, dataset) in groups {
                    let part = Self::new(Subject::Dataset(dataset.clone()), &self.path);
                    let part = Self { update: self.update.clone(), origin: self.origin, ..part };
                    let group = io::in_group(top, path);
                    whole.absorb(path, part.draft(file, Some(group.trim_matches('/')), joins)?);
                }
                Ok(whole)
            }
        }
    }

    fn refuse(&self, cause: impl std::fmt::Display) -> Error {
        self.origin.error(ErrorKind::Value, format_args!("{}: {cause}", shown(&self.path)))
    }
}

impl Draft {
    fn new(form: Form, group: &str, attributes: Attributes) -> Self {
        let (group, arrays, texts) = (group.into(), Vec::new(), Vec::new());
        Self {
            contents: Contents { form, group, attributes, subgroups: Vec::new(), arrays, texts },
            nodes: Vec::new(),
        }
    }

    /// Adds the draft of the group at `path` from this one.
    #[cfg(feature = "cli")]
    fn absorb(&mut self, path: &str, Self { contents: mut part, nodes }: Self) {
        let arrays = part.arrays.iter_mut().map(|array| &mut array.name);
        for name in arrays.chain(part.texts.iter_mut().map(|text| &mut text.name)) {
            *name = io::in_group(path, name);
        }
        self.nodes.extend(nodes);
        self.contents.arrays.append(&mut part.arrays);
        self.contents.texts.append(&mut part.texts);
        match path {
            "" => (self.contents.form, self.contents.attributes) = (part.form, part.attributes),
            _ => self.contents.subgroups.push((path.into(), part.attributes)),
        }
    }

    fn has(&self, name: &str) -> bool {
        let Contents { arrays, texts, .. } = &self.contents;
        arrays.iter().any(|it| it.name == name) || texts.iter().any(|it| it.name == name)
    }

    /// Adds `array` with its dimension names and attributes, and without its coordinates.
    fn push(&mut self, name: &str, array: &Built, placement: Placement) -> &mut ArraySpec {
        let Built { node, grid, .. } = array;
        self.nodes.push(node.clone());
        let mut attributes = array.attributes().clone();
        // Some files mark integers as missing by NaN. That marks none, and xarray refuses it in Zarr.
        let is_nan = |fill: &Value| fill.number().to_f64().is_nan();
        if !node.dtype.part().is_float() && attributes.numbers("_FillValue").iter().any(is_nan) {
            attributes.0.remove("_FillValue");
        }
        self.contents.arrays.push(ArraySpec {
            name: name.into(),
            shape: node.shape.clone(),
            dtype: node.dtype,
            chunk: grid.chunk_shape(&node.shape, node.dtype.size()),
            dimensions: array.dimensions().to_vec(),
            attributes,
            is_coordinate: false,
            placement,
        });
        &mut self.contents.arrays[self.nodes.len() - 1]
    }
}

impl Compute for Save {
    type Output = ();

    fn request(&self, requests: &mut Requests) -> Result<()> {
        self.kept_file().iter().for_each(|file| journal::opens(file));
        self.push_writes(requests)
    }

    fn take_output(&self, _: &mut Results) -> Result<()> {
        Ok(())
    }

    fn compute_on(&self, runtime: &Runtime) -> Result<()> {
        let write = || Alone(self).compute_on(runtime);
        self.kept_file().map_or_else(write, |file| journal::unless_done(&file, write))
    }
}

/// A save that gives a job nothing else, so that a late worker need not look at its file.
struct Alone<'a>(&'a Save);

impl Compute for Alone<'_> {
    type Output = ();

    fn request(&self, requests: &mut Requests) -> Result<()> {
        self.0.push_writes(requests)
    }

    fn take_output(&self, _: &mut Results) -> Result<()> {
        Ok(())
    }
}

impl Save {
    /// The file, if what is written depends on what it holds.
    fn kept_file(&self) -> Option<PathBuf> {
        let (file, name) = io::split_dataset(&self.path);
        (self.update.is_some() || name.is_some()).then_some(file)
    }

    fn push_writes(&self, requests: &mut Requests) -> Result<()> {
        if !matches!(self.zarr_format, 2 | 3) {
            return Err(
                self.refuse(format_args!("Zarr's format is 2 or 3, not {}", self.zarr_format))
            );
        }
        let (file, name) = io::split_dataset(&self.path);
        let name = name.as_deref().map(|name| name.trim_matches('/'));
        let name = name.filter(|it| !it.is_empty() || !matches!(self.subject, Subject::Array(_)));
        let draft = self.draft(&file, name, name.is_some());
        let Draft { contents, nodes } = draft.map_err(|error| error.at(self.origin))?;
        if nodes.is_empty() {
            return Err(self.refuse(match self.update {
                None => "the dataset has no array of numbers",
                Some(_) => "no array has the axis to write along",
            }));
        }
        let targets = io::targets(&file, &contents, &self.options);
        for (node, target) in nodes.iter().zip(targets.map_err(|error| error.at(self.origin))?) {
            requests.push(Node::write(node, target, self.origin));
        }
        Ok(())
    }
}

impl DynArray {
    /// A pending write, in the format that the path's extension names, with the array's
    /// [`chunks`](Self::chunks). An array with dimension names becomes a group with its
    /// coordinates. `PATH::NAME` writes one array of a file and keeps the others.
    #[track_caller]
    pub fn save(&self, path: impl AsRef<Path>) -> Save {
        Save::new(Subject::Array(self.clone()), path.as_ref())
    }
}

impl<T: Element> LazyArray<T> {
    /// A pending write. See [`DynArray::save`].
    #[track_caller]
    pub fn save(&self, path: impl AsRef<Path>) -> Save {
        self.0.save(path)
    }
}

impl Dataset {
    /// A pending write of every array in one pass: as a whole file, or among the arrays that
    /// `PATH::GROUP` has. `PATH::/` is the root group.
    #[track_caller]
    pub fn save(&self, path: impl AsRef<Path>) -> Save {
        Save::new(Subject::Dataset(self.clone()), path.as_ref())
    }
}
