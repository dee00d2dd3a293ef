//! The datasets of an HDF5 file, as NetCDF-4's variables where they are that.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use rust_hdf5::{DatatypeMessage as Datatype, H5Dataset, H5File, Hdf5Error};

use super::dimensions::{self, NOT_COORDINATE};
use super::objects::{Objects, RawFile};
use super::read::{Hdf5Source, dims, hdf5_error};
use super::{attributes, datatype, join, journal, links, padding, split};
use crate::io::container::{Container, MAX_TEXT_BYTES, Member, contain_panic, full_name};
use crate::io::encoding::Encoding;
use crate::io::handles::{Handle, Version};
use crate::io::input::malformed;
use crate::io::{ArrayInfo, Attributes, Source};
use crate::types::{Result, lock, volume};

#[derive(Clone)]
pub(in crate::io) struct Hdf5File {
    pub(super) handle: Arc<Handle<Opened>>,
    /// Whether a chunk that was never written is an error.
    pub(super) is_strict: bool,
    objects: Arc<OnceLock<Result<Objects>>>,
    record_lengths: Arc<OnceLock<Result<HashMap<String, usize>>>>,
}

/// All that rust-hdf5 holds of a file, which is freed together.
pub(super) struct Opened {
    pub(super) file: H5File,
    datasets: Mutex<HashMap<String, Arc<H5Dataset>>>,
    /// The datasets that this process has replaced since it first opened the file.
    pub(super) replaced: Vec<String>,
}

impl Opened {
    fn new(version: &Version) -> Result<Self> {
        let open = || H5File::options().best_effort_locking().open(&version.path);
        let (name, _settled) = (&version.name, journal::settle(&version.path)?);
        let file = contain_panic(name, || open().map_err(|error| hdf5_error(name, error)))?;
        Ok(Self { file, datasets: Mutex::default(), replaced: version.latest().1 })
    }

    /// A dataset that stays open, with what has been read of its chunk index.
    pub(super) fn kept(&self, path: &str) -> rust_hdf5::Result<Arc<H5Dataset>> {
        let mut datasets = lock(&self.datasets);
        if !datasets.contains_key(path) {
            datasets.insert(path.into(), Arc::new(self.file.dataset(path)?));
        }
        Ok(datasets[path].clone())
    }
}

/// A dataset that holds values.
pub(super) struct Variable {
    /// Another than was asked, after an external link.
    pub(super) file: Hdf5File,
    pub(super) path: String,
    pub(super) dataset: H5Dataset,
}

impl Hdf5File {
    pub(in crate::io) fn new(path: &Path, is_strict: bool) -> Result<Self> {
        let _settled = journal::settle(path)?;
        Ok(Self {
            handle: Handle::new(path, Opened::new)?,
            is_strict,
            objects: Arc::default(),
            record_lengths: Arc::default(),
        })
    }

    pub(super) fn version(&self) -> &Version {
        &self.handle.version
    }

    pub(super) fn opened(&self) -> Result<Arc<Opened>> {
        self.handle.get()
    }

    pub(super) fn raw(&self) -> Result<RawFile> {
        let (base, file) = (self.opened()?.file.userblock_size(), self.version().open()?);
        self.version().check()?;
        RawFile::new(file, base, self.version().bytes()).map_err(|it| malformed(self.name(), it))
    }

    pub(super) fn objects(&self) -> Result<&Objects> {
        let walk = || {
            let datasets = self.dataset_paths()?.into_iter().collect();
            self.raw()?.objects(&datasets).map_err(|error| malformed(self.name(), error))
        };
        self.objects.get_or_init(walk).as_ref().map_err(Clone::clone)
    }

    pub(super) fn record_lengths(&self) -> Result<&HashMap<String, usize>> {
        let lengths = self.record_lengths.get_or_init(|| padding::record_lengths(self));
        lengths.as_ref().map_err(Clone::clone)
    }

    pub(super) fn dataset_paths(&self) -> Result<Vec<String>> {
        self.opened()?.file.dataset_names().map_err(|error| hdf5_error(self.name(), error))
    }

    pub(super) fn variable(&self, name: &str) -> Result<Option<Variable>> {
        let (group, last) = split(name);
        for path in [join(group, &format!("{NOT_COORDINATE}{last}")), name.into()] {
            let Some((file, path)) = links::follow(self, &path)? else { continue };
            match file.opened()?.file.dataset(&format!("/{path}")) {
                Err(Hdf5Error::NotFound(_)) => {}
                Err(error) => return Err(hdf5_error(full_name(self.name(), name), error)),
                Ok(dataset) if dimensions::is_bare(&dataset) => {}
                Ok(dataset) => return Ok(Some(Variable { file: file.clone(), path, dataset })),
            }
        }
        Ok(None)
    }

    /// [`Container::array`], as a source of `depth` virtual datasets.
    pub(super) fn source(
        &self,
        name: &str,
        depth: usize,
    ) -> Result<Option<(Arc<dyn Source>, Attributes)>> {
        let Some(variable) = self.variable(name)? else { return Ok(None) };
        let name = full_name(self.name(), name);
        let attributes = attributes::of(&variable.dataset).map_err(|it| hdf5_error(&name, it))?;
        let stored: Arc<dyn Source> = Arc::new(Hdf5Source::new(name, &variable, depth)?);
        let source = if depth == 0 { variable.padded(stored, &attributes)? } else { stored };
        Ok(Some((source, attributes)))
    }

    fn member(&self, name: &str) -> Result<Option<Member>> {
        let Some(variable) = self.variable(name)? else { return Ok(None) };
        let failed = |error| hdf5_error(full_name(self.name(), name), error);
        let (dataset, shape) = (&variable.dataset, variable.shape()?);
        let entry = ArrayInfo {
            stored_bytes: None,
            name: name.into(),
            dtype: datatype::name(&dataset.datatype().map_err(failed)?),
            chunk: dataset.chunk_dims().map(|chunk| dims(&chunk).into_vec()),
            dimensions: variable.dimensions()?,
            codecs: dataset
                .filters()
                .map_err(failed)?
                .iter()
                .map(|it| filter_name(it.id))
                .collect(),
            shape,
        };
        Ok(Some(Member { entry, attributes: attributes::of(dataset).map_err(failed)? }))
    }
}

impl Variable {
    /// Whether it holds single characters, whose last axis runs along each text.
    fn is_spelt(&self) -> bool {
        matches!(self.dataset.datatype(), Ok(Datatype::FixedString { size: 1, .. }))
            && self.dataset.ndims().is_ok_and(|rank| rank > 1)
    }

    pub(super) fn encoding(&self) -> Option<Encoding> {
        datatype::stored_encoding(&self.dataset.datatype().ok()?)
    }

    fn shape(&self) -> Result<Vec<usize>> {
        let shape = self.padded_shape()?;
        Ok(shape[..shape.len() - usize::from(self.is_spelt())].into())
    }

    fn dimensions(&self) -> Result<Vec<String>> {
        let mut names = dimensions::names(&self.file, &self.path, &self.dataset)?;
        names.truncate(names.len().saturating_sub(self.is_spelt().into()));
        Ok(names)
    }
}

impl Container for Hdf5File {
    fn name(&self) -> &str {
        &self.version().name
    }

    fn members(&self) -> Result<Vec<Member>> {
        let mut members = Vec::new();
        for path in self.dataset_paths()? {
            let (group, last) = split(&path);
            let name = join(group, last.strip_prefix(NOT_COORDINATE).unwrap_or(last));
            members.extend(self.member(&name).unwrap_or_else(|_| Some(unreadable(&name))));
        }
        // A link that leads to no dataset is not an array. Opening it by name says why.
        let links = self.objects().into_iter().flat_map(|objects| &objects.links);
        members.extend(links.filter_map(|link| self.member(link).ok()?));
        // A variable that is named as a dimension was met under both their paths.
        members.sort_by(|a, b| a.entry.name.cmp(&b.entry.name));
        members.dedup_by(|a, b| a.entry.name == b.entry.name);
        Ok(members)
    }

    fn array(&self, name: &str) -> Result<Option<(Arc<dyn Source>, Attributes)>> {
        self.source(name, 0)
    }

    fn dimensions(&self, name: &str) -> Result<Vec<String>> {
        self.variable(name)?.map_or(Ok(Vec::new()), |variable| variable.dimensions())
    }

    #[cfg(feature = "cli")]
    fn groups(&self) -> Result<Vec<String>> {
        let (paths, opened) = (self.objects()?.paths.values(), self.opened()?);
        let is_group = |path: &&String| opened.file.root_group().group(&format!("/{path}")).is_ok();
        Ok(paths.filter(is_group).cloned().collect())
    }

    fn group_attributes(&self, group: &str) -> Result<Attributes> {
        let Some((file, path)) = links::follow(self, group)? else {
            return Ok(Attributes::default());
        };
        match file.opened()?.file.root_group().group(&format!("/{path}")) {
            Err(Hdf5Error::NotFound(_)) => Ok(Attributes::default()),
            found => found.and_then(|it| attributes::read(it.attr_names()?, |name| it.attr(name))),
        }
        .map_err(|error| hdf5_error(full_name(self.name(), group), error))
    }

    fn measure(&self, name: &str) -> Option<u64> {
        /// rust-hdf5 tells the size of a chunk only by reading it, so these bound the work.
        const MAX_FILE_BYTES: u64 = 256 << 20;
        const MAX_CHUNKS: usize = 1 << 16;
        let Variable { file, dataset, .. } = self.variable(name).ok()??;
        let shape = dims(&dataset.shape().ok()?);
        let Some(chunk) = dataset.chunk_dims().as_deref().map(dims) else {
            let is_virtual = dataset.storage_layout().ok()? == rust_hdf5::StorageLayout::Virtual;
            let bytes = volume(&shape).checked_mul(dataset.element_size())?;
            return Some(if is_virtual { 0 } else { bytes as u64 });
        };
        let counts =
            Vec::from_iter(shape.iter().zip(&chunk).map(|(len, &n)| len.div_ceil(n.max(1))));
        (file.version().bytes() <= MAX_FILE_BYTES && volume(&counts) <= MAX_CHUNKS).then_some(())?;
        let bytes = |position: ndarray::IxDyn| {
            let position = Vec::from_iter((0..counts.len()).map(|axis| position[axis] as u64));
            dataset.read_chunk_raw_at(&position).map_or(0, |(stored, _)| stored.len() as u64)
        };
        Some(ndarray::indices(&counts[..]).into_iter().map(bytes).sum())
    }

    fn strings(&self, name: &str) -> Result<Option<Vec<String>>> {
        let Some(variable) = self.variable(name)? else { return Ok(None) };
        let (dataset, name) = (&variable.dataset, full_name(self.name(), name));
        let failed = |error| hdf5_error(&name, error);
        let is_text = datatype::name(&dataset.datatype().map_err(failed)?) == "string";
        let (true, &[len]) = (is_text, &variable.shape()?[..]) else { return Ok(None) };
        let shape = dims(&dataset.shape().map_err(failed)?);
        let texts = len.saturating_mul(size_of::<String>());
        if volume(&shape).saturating_mul(dataset.element_size()).max(texts) > MAX_TEXT_BYTES {
            return Err(malformed(name, "text past the limit of 64 MiB"));
        }
        if !variable.is_spelt() {
            let mut texts = dataset.read_strings_lossy().map_err(failed)?;
            texts.resize(len, String::new());
            return Ok(Some(texts));
        }
        let text = |bytes| String::from_utf8_lossy(bytes).trim_end_matches('\0').to_owned();
        let mut bytes = dataset.read_raw_bytes().map_err(failed)?;
        bytes.resize(shape[0] * shape[1].max(1), 0);
        let texts = bytes.chunks(shape[1].max(1)).map(text).chain(std::iter::repeat(String::new()));
        Ok(Some(texts.take(len).collect()))
    }
}

/// Stands for a dataset that rust-hdf5 cannot describe. Opening it gives the reason.
fn unreadable(name: &str) -> Member {
    let entry = ArrayInfo {
        name: name.into(),
        shape: Vec::new(),
        dtype: "unknown".into(),
        chunk: None,
        dimensions: Vec::new(),
        codecs: Vec::new(),
        stored_bytes: None,
    };
    Member { entry, attributes: Attributes::default() }
}

/// The names of the filters in the HDF Group's register, with h5py's `gzip` for deflate.
fn filter_name(id: u16) -> String {
    let name = match id {
        1 => "gzip",
        2 => "shuffle",
        3 => "fletcher32",
        4 => "szip",
        5 => "nbit",
        6 => "scaleoffset",
        307 => "bzip2",
        32000 => "lzf",
        32001 => "blosc",
        32004 => "lz4",
        32008 => "bitshuffle",
        32013 => "zfp",
        32015 => "zstd",
        32026 => "blosc2",
        _ => return format!("filter {id}"),
    };
    name.into()
}
