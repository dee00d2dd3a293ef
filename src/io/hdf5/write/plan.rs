//! Decides what a save does to a file, and refuses what would lose data or leave it inconsistent.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;
use std::sync::Arc;

use rust_hdf5::{DatatypeMessage, FilterPipeline, StorageLayout};

use super::{Request, chunks};
use crate::io::container::{Container, chunk_bytes, contain_panic, full_name, only_data_array};
use crate::io::handles::Version;
use crate::io::hdf5::dimensions::{self, DIMENSION_ID, NOT_COORDINATE, UNNAMED};
use crate::io::hdf5::file::{Hdf5File, Variable};
use crate::io::hdf5::read::{dims, hdf5_error, wide};
use crate::io::hdf5::{attributes, datatype, join, links, split};
use crate::io::input::Format;
use crate::io::netcdf::ClassicFile;
use crate::io::output::{place, refusal};
use crate::io::{ArrayInfo, ArraySpec, Attributes, Form, Placement, TargetInfo, TextSpec};
use crate::types::{DType, Dims, Error, ErrorKind, Region, Result, Tuple, volume};

/// Just under 2 GiB, so that an encoded chunk's length fits in the 31 bits that blosc has for it.
const MAX_CHUNK_BYTES: usize = (1 << 31) - (1 << 24);
/// The chunk of a list that is still empty, so that appending does not store elements one by one.
pub(super) const LIST_CHUNK: usize = 1024;

#[derive(Default)]
pub(super) struct Plan {
    /// The file to start from.
    pub(super) base: Option<Version>,
    /// The version of its superblock, which decides how new datasets index their chunks.
    pub(super) superblock: Option<u8>,
    pub(super) is_netcdf: bool,
    pub(super) group: String,
    /// One for each array.
    pub(super) slots: Vec<Slot>,
    /// The texts to create, by path, each with its scale.
    pub(super) texts: Vec<(String, String, TextSpec)>,
    /// The texts that grow, by path, each with its new values.
    pub(super) appended: Vec<(String, Vec<String>)>,
    /// Links to delete first.
    pub(super) removed: Vec<String>,
    /// The scales that stay, and the addresses of all objects that do.
    pub(super) kept: (Vec<String>, HashSet<u64>),
    /// The dimensions that are new or grow, by path, with their lengths.
    pub(super) dimensions: BTreeMap<String, usize>,
    /// The first number that none of NetCDF-4's dimensions has.
    pub(super) next_id: i32,
}

#[derive(Clone)]
pub(super) struct Slot {
    pub(super) info: TargetInfo,
    pub(super) path: String,
    pub(super) action: Action,
    pub(super) dtype: DType,
    pub(super) written: Region,
    /// Of a dataset that is updated: what each axis adds to the number of a chunk.
    pub(super) steps: Option<Vec<u64>>,
    /// After the write.
    pub(super) shape: Dims,
    /// The path of the scale of each axis, or none at all.
    pub(super) scales: Vec<String>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Action {
    Create(FilterPipeline),
    Update,
    /// A coordinate that is there already. What is written to it must equal it.
    Compare,
}

impl Request {
    /// Whether the rest of an existing file stays.
    pub(super) fn joins(&self) -> bool {
        self.contents.form == Form::Members || !self.is_new()
    }

    fn is_new(&self) -> bool {
        self.contents.arrays.iter().all(|array| array.placement == Placement::New)
    }

    fn refuse(&self, name: &str, cause: impl Display) -> Error {
        refusal(ErrorKind::Value, self.subject(name), cause)
    }

    fn subject(&self, name: &str) -> String {
        full_name(&self.path.display().to_string(), name)
    }

    /// Refuses to replace a file unless all of its arrays, coordinates aside, are written anew.
    fn check_replaceable(&self) -> Result<()> {
        let survey = |file: &dyn Format| {
            let only = file.container().and_then(|it| only_data_array(it).ok());
            Ok((only, file.list()?))
        };
        let surveyed = match ClassicFile::new(&self.path) {
            Ok(file) => survey(&file),
            Err(_) => Hdf5File::new(&self.path, false).and_then(|file| survey(&file)),
        };
        let (only, held) = match surveyed {
            Ok(found) => found,
            Err::<_, Error>(error) if error.kind() != ErrorKind::Format => return Err(error),
            // Nothing in it can be read.
            _ => return Ok(()),
        };
        let (arrays, texts) = (&self.contents.arrays, &self.contents.texts);
        let names = arrays.iter().map(|it| &it.name).chain(texts.iter().map(|it| &it.name));
        let written: Vec<_> = names.map(|name| join(&self.contents.group, name)).collect();
        let is_scale = |it: &ArrayInfo| it.dimensions == [split(&it.name).1];
        let mut others = held.iter().filter(|it| !is_scale(it)).map(|it| &it.name);
        let is_lost = |name: &&String| {
            !written.contains(name) && only.as_ref().is_none_or(|only| only == *name)
        };
        match others.find(is_lost) {
            Some(other) => Err(self.refuse("", format!(
                "refusing to replace a file that holds other arrays, such as {other}; write to PATH::NAME"
            ))),
            None => Ok(()),
        }
    }
}

impl Plan {
    pub(super) fn new(request: &Request) -> Result<Self> {
        let exists = request.path.is_file();
        if exists && !request.joins() && request.options.overwrite {
            request.check_replaceable()?;
        }
        if exists && request.joins() && ClassicFile::new(&request.path).is_ok() {
            return Err(request.refuse("", "NetCDF classic is not written; convert it to NetCDF-4"));
        }
        let is_read = exists && request.joins() || !request.is_new();
        let file = is_read.then(|| Hdf5File::new(&request.path, false)).transpose()?;
        let plan = Self {
            base: file.as_ref().map(|file| file.version().clone()),
            is_netcdf: request.is_netcdf,
            group: request.contents.group.clone(),
            ..Self::default()
        };
        let mut planner = Planner { request, plan, file, axes: Vec::new() };
        contain_panic(request.path.display(), || {
            planner.survey()?;
            if request.is_new() { planner.create() } else { planner.update() }
        })?;
        Ok(planner.plan)
    }
}

struct Planner<'a> {
    request: &'a Request,
    plan: Plan,
    file: Option<Hdf5File>,
    /// Every axis in the file that has a scale, which includes that of each scale.
    axes: Vec<Axis>,
}

struct Axis {
    dataset: String,
    index: usize,
    scale: String,
    len: usize,
    /// Whether the dataset only stands for the dimension.
    is_bare: bool,
}

impl Planner<'_> {
    fn survey(&mut self) -> Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let group = &self.request.contents.group;
        for end in group.match_indices('/').map(|(end, _)| end).chain([group.len()]) {
            if let Some((holder, path)) = links::follow(file, &group[..end])? {
                self.check_inside(&holder, group)?;
                self.plan.group = format!("{path}{}", &group[end..]).trim_start_matches('/').into();
            }
        }
        let opened = file.opened()?;
        self.plan.superblock = opened.file.superblock_version().ok();
        self.plan.is_netcdf |= opened.file.attr("_NCProperties").is_ok();
        for path in file.dataset_paths()? {
            let Ok(dataset) = opened.file.dataset(&path) else { continue };
            let ids = dimensions::ids(&dataset, DIMENSION_ID).into_iter();
            self.plan.next_id =
                ids.map(|id| id.saturating_add(1)).fold(self.plan.next_id, i32::max);
            let (shape, is_bare) =
                (dims(&dataset.shape().unwrap_or_default()), dimensions::is_bare(&dataset));
            for (index, (scale, len)) in
                dimensions::scales(file, &path)?.into_iter().zip(shape).enumerate()
            {
                self.axes.extend(scale.map(|scale| Axis {
                    dataset: path.clone(),
                    index,
                    scale,
                    len,
                    is_bare,
                }));
            }
        }
        Ok(())
    }

    /// Only the file itself is staged, so nothing is written through an external link.
    fn check_inside(&self, holder: &Hdf5File, name: &str) -> Result<()> {
        match &self.file {
            Some(file) if Arc::ptr_eq(&file.handle, &holder.handle) => Ok(()),
            _ => Err(self.request.refuse(name, format!("it is in {}; write there", holder.name()))),
        }
    }

    fn variable(&self, path: &str) -> Result<Option<Variable>> {
        let found = self.file.as_ref().map_or(Ok(None), |file| file.variable(path))?;
        found.map(|found| self.check_inside(&found.file, path).map(|()| found)).transpose()
    }

    /// Whether anything that stays has this path.
    fn is_taken(&self, path: &str) -> Result<bool> {
        let found = self.file.as_ref().map_or(Ok(None), |file| links::follow(file, path))?;
        Ok(found.is_some() && !self.plan.removed.iter().any(|removed| removed == path))
    }

    /// A dataset that stays and lies along `scale`, other than the scale itself.
    fn user_of(&self, scale: &str) -> Option<&Axis> {
        let stays = |axis: &&Axis| !self.plan.removed.contains(&axis.dataset);
        self.axes.iter().filter(stays).find(|axis| axis.scale == scale && axis.dataset != scale)
    }

    fn path(&self, member: &str) -> Result<String> {
        self.beside(member, self.request.contents.locate(member).1)
    }

    /// The path of `name` in the group of `member`.
    fn beside(&self, member: &str, name: &str) -> Result<String> {
        if name.contains(['/', '\0']) || name == "." {
            return Err(self.request.refuse("", format!("{name:?} cannot be a name in HDF5")));
        }
        let inside = join(
            self.request.contents.locate(member).0,
            if name.is_empty() { "data" } else { name },
        );
        Ok(join(&self.plan.group, &inside))
    }

    fn create(&mut self) -> Result<()> {
        let Request { contents, options, .. } = self.request;
        for array in contents.arrays.iter().filter(|array| !array.is_coordinate) {
            let path = self.path(&array.name)?;
            match self.variable(&path)? {
                Some(_) if !options.overwrite => {
                    let cause = "already exists; use the overwrite option to replace it";
                    return Err(refusal(ErrorKind::Io, self.request.subject(&path), cause));
                }
                Some(old) if old.path.contains(NOT_COORDINATE) => self.plan.removed.push(old.path),
                // Of a soft link, the link is replaced and not its target.
                Some(_) => self.plan.removed.push(path),
                None => {}
            }
        }
        for path in &self.plan.removed {
            if let Some(Axis { dataset, .. }) = self.user_of(path) {
                return Err(self.request.refuse(path, format!("it is a coordinate of {dataset}")));
            }
        }
        // A dimension goes with the last array that lies along it.
        let was_used = |scale: &str| self.axes.iter().any(|it| it.scale == scale && !it.is_bare);
        let bare = self.axes.iter().filter(|axis| axis.is_bare).map(|axis| &axis.scale);
        let orphans = bare.filter(|scale| was_used(scale) && self.user_of(scale).is_none());
        self.plan.removed.extend(orphans.cloned().collect::<Vec<_>>());

        if let Some(file) = self.file.as_ref().filter(|_| !self.axes.is_empty()) {
            let stays = |path: &&String| !self.plan.removed.contains(path);
            let scales = self.axes.iter().filter(|axis| axis.dataset == axis.scale);
            let objects = file.objects()?.paths.iter().filter(|(_, path)| stays(path));
            self.plan.kept = (
                scales.map(|axis| &axis.scale).filter(stays).cloned().collect(),
                objects.map(|(&address, _)| address).collect(),
            );
        }

        for array in &contents.arrays {
            let slot = self.new_slot(array)?;
            self.plan.slots.push(slot);
        }
        for text in &contents.texts {
            let path = self.path(&text.name)?;
            let scale = self.dimension(&text.name, &text.dimension, text.values.len())?;
            match &self.file {
                Some(file) if self.is_taken(&path)? => {
                    if file.strings(&path)?.as_ref() != Some(&text.values) {
                        return Err(self.request.refuse(&path, chunks::OTHER_COORDINATE));
                    }
                }
                _ => self.plan.texts.push((path, scale, text.clone())),
            }
        }
        self.check_model()
    }

    /// NetCDF-4's classic model has no groups and no strings, and netCDF4 fails on a file that claims
    /// the model and has either.
    fn check_model(&self) -> Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let has_groups = !self.plan.group.is_empty() || !self.request.contents.subgroups.is_empty();
        let unfit = match self.plan.texts.first() {
            _ if file.opened()?.file.attr("_nc3_strict").is_err() => return Ok(()),
            _ if has_groups => "groups".into(),
            Some((path, ..)) => format!("strings, as {path} would be"),
            None => return Ok(()),
        };
        let cause =
            format!("NetCDF-4's classic model has no {unfit}; convert it to a new file first");
        Err(self.request.refuse("", cause))
    }

    fn new_slot(&mut self, array: &ArraySpec) -> Result<Slot> {
        let (request, mut path) = (self.request, self.path(&array.name)?);
        let (group, own) = request.contents.locate(&array.name);
        let siblings = request
            .contents
            .arrays
            .iter()
            .filter(|it| request.contents.locate(&it.name).0 == group);
        let is_dimension =
            siblings.flat_map(|it| &it.dimensions).any(|it| it == own && !own.is_empty());
        if is_dimension && array.dimensions != [own] {
            path = self.beside(&array.name, &format!("{NOT_COORDINATE}{own}"))?;
        }
        let mut scales = Vec::new();
        if self.plan.is_netcdf || array.dimensions.iter().any(|name| !name.is_empty()) {
            for (axis, &len) in array.shape.iter().enumerate() {
                scales.push(self.dimension(
                    &array.name,
                    array.dimensions.get(axis).map_or("", |it| it),
                    len,
                )?);
            }
        }
        if self.is_taken(&path)? {
            let Some(old) = self.variable(&path)?.filter(|_| array.is_coordinate) else {
                return Err(request.refuse(&path, "a group or a dimension has that name"));
            };
            if dims(&old.dataset.shape().unwrap_or_default()) != array.shape {
                return Err(request.refuse(&path, chunks::OTHER_COORDINATE));
            }
            self.check_meaning(&old, array)?;
            return Ok(self.slot(array, old.path, Action::Compare, None, &[]));
        }
        let fit = |(&wanted, &len): (&usize, &usize)| match len {
            0 if array.shape.len() == 1 => LIST_CHUNK,
            _ => wanted.min(len).max(1),
        };
        let chunk: Dims = array.chunk.iter().zip(&array.shape).map(fit).collect();
        if volume(&chunk) * array.dtype.size() > MAX_CHUNK_BYTES {
            let cause = format!("chunks of shape {} are past the limit of 2 GiB", Tuple(&chunk));
            return Err(request.refuse(&path, format!("{cause}; rechunk first")));
        }
        let pipeline = chunks::pipeline(request.options.codec);
        let (action, chunk) =
            (Action::Create(pipeline.clone()), Some(chunk).filter(|it| !it.is_empty()));
        Ok(Slot { scales, ..self.slot(array, path, action, chunk, &pipeline.filters) })
    }

    /// Finds or adds a dimension of `member`, and gives the path of its scale. Each unnamed one is new.
    fn dimension(&mut self, member: &str, name: &str, len: usize) -> Result<String> {
        let mut path = self.beside(member, name)?;
        for number in (0..).take_while(|_| name.is_empty()) {
            path = self.beside(member, &format!("{UNNAMED}{number}"))?;
            if !self.is_taken(&path)? && !self.plan.dimensions.contains_key(&path) {
                break;
            }
        }
        // NetCDF-4 leaves the scale of an unlimited dimension empty.
        let along = self.axes.iter().filter(|axis| axis.scale == path).map(|axis| axis.len);
        let known = match along.max() {
            _ if !self.is_taken(&path)? => {
                Some(*self.plan.dimensions.entry(path.clone()).or_insert(len))
            }
            Some(known) => Some(known),
            None => {
                self.variable(&path)?.and_then(|it| match dims(&it.dataset.shape().ok()?)[..] {
                    [known] => Some(known),
                    _ => None,
                })
            }
        };
        match known {
            Some(known) if known == len => Ok(path),
            Some(known) => Err(self
                .request
                .refuse(&path, format!("the dimension has length {known}, not {len}"))),
            None => Err(self.request.refuse(&path, "it exists, and cannot serve as a dimension")),
        }
    }

    fn update(&mut self) -> Result<()> {
        for array in &self.request.contents.arrays {
            let slot = self.existing_slot(array)?;
            // A coordinate grows as an array of its own, and a bare dimension with its longest user.
            for axis in self.axes.iter().filter(|axis| axis.dataset == slot.path) {
                let (len, grown) = (axis.len, slot.shape[axis.index]);
                let is_short = |it: &Axis| it.is_bare && it.dataset == axis.scale && it.len < grown;
                if grown > len && self.axes.iter().any(is_short) {
                    let known = self.plan.dimensions.entry(axis.scale.clone()).or_default();
                    *known = grown.max(*known);
                }
            }
            self.plan.slots.push(slot);
        }
        for text in &self.request.contents.texts {
            let appended = self.appended(text)?;
            self.plan.appended.push(appended);
        }
        Ok(())
    }

    /// The path of a list of text, and the values that it lacks.
    fn appended(&self, text: &TextSpec) -> Result<(String, Vec<String>)> {
        let (request, path) = (self.request, self.path(&text.name)?);
        let old = self.variable(&path)?.ok_or_else(|| request.refuse(&path, "no such array"))?;
        let failed = |error| hdf5_error(request.subject(&path), error);
        let is_free =
            matches!(old.dataset.datatype().map_err(failed)?, DatatypeMessage::VarLenString { .. });
        let (shape, limits) =
            (old.dataset.shape().map_err(failed)?, old.dataset.max_shape().map_err(failed)?);
        match (&dims(&shape)[..], &limits[..]) {
            (&[len], &[limit])
                if is_free
                    && len <= text.values.len()
                    && limit.is_none_or(|it| it >= text.values.len() as u64) =>
            {
                Ok((old.path, text.values[len..].into()))
            }
            _ => Err(request.refuse(
                &path,
                "its text has a fixed width or count; convert it to a new file first",
            )),
        }
    }

    fn existing_slot(&self, array: &ArraySpec) -> Result<Slot> {
        let request = self.request;
        let path = self.path(&array.name)?;
        let old = self.variable(&path)?.ok_or_else(|| request.refuse(&path, "no such array"))?;
        let (dataset, name) = (&old.dataset, request.subject(&path));
        let failed = |error| hdf5_error(&name, error);
        if dataset.storage_layout().map_err(failed)? == StorageLayout::Virtual
            || !dataset.external_files().map_err(failed)?.is_empty()
        {
            return Err(request.refuse(&path, "its values are in other files; write there"));
        }
        let dtype = datatype::name(&dataset.datatype().map_err(failed)?);
        let (offset, shape) =
            place(&name, array, &dtype, &dims(&dataset.shape().map_err(failed)?))?;
        let limits = dataset.max_shape().map_err(failed)?;
        if shape.iter().zip(&limits).any(|(&len, limit)| limit.is_some_and(|it| it < len as u64)) {
            let cause = format!("it was not created to grow to {}", Tuple(&shape));
            return Err(request.refuse(&path, format!("{cause}; convert it to a new file first")));
        }
        let chunk = dataset.chunk_dims().as_deref().map(dims);
        if let Some(chunk) = &chunk {
            chunk_bytes(chunk, array.dtype.size()).map_err(|cause| request.refuse(&path, cause))?;
        }
        let filters = dataset.filters().map_err(failed)?;
        let mut slot = self.slot(array, old.path.clone(), Action::Update, chunk, &filters);
        slot.steps = slot.info.chunk.as_deref().and_then(|it| chunks::steps(&limits, &wide(it)));
        slot.written.start.clone_from(&offset);
        (slot.info.offset, slot.shape) = (offset, shape);
        Ok(slot)
    }

    /// Refuses numbers that the attributes of `old` would give another meaning.
    fn check_meaning(&self, old: &Variable, array: &ArraySpec) -> Result<()> {
        let stored = attributes::of(&old.dataset).map_err(|it| hdf5_error(old.file.name(), it))?;
        let packing = |attributes: &Attributes| {
            attributes.packing(array.dtype).map(|it| (it.scale, it.offset, it.reinterpret))
        };
        let clashes =
            |key| stored.text(key).zip(array.attributes.text(key)).is_some_and(|(a, b)| a != b);
        if packing(&stored) != packing(&array.attributes) || clashes("units") || clashes("calendar")
        {
            return Err(self.request.refuse(&old.path, "it has other packing, units or calendar"));
        }
        Ok(())
    }

    fn slot(
        &self,
        array: &ArraySpec,
        path: String,
        action: Action,
        chunk: Option<Dims>,
        filters: &[rust_hdf5::Filter],
    ) -> Slot {
        let (dtype, shape) = (array.dtype, array.shape.clone());
        let bytes = chunk.as_deref().map_or(0, volume) * dtype.size();
        let (scratch_bytes, heap_bytes) = chunks::memory(bytes, filters, action == Action::Update);
        let name = self.request.subject(&path);
        let offset = Dims::from_elem(0, shape.len());
        let info = TargetInfo { name, chunk, offset, is_remote: false, scratch_bytes, heap_bytes };
        Slot {
            info,
            path,
            action,
            dtype,
            steps: None,
            written: Region::whole(&shape),
            shape,
            scales: Vec::new(),
        }
    }
}
