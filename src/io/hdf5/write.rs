//! Writes HDF5 and NetCDF-4.
//!
//! rust-hdf5 never changes an existing file, only its [`Shadow`]. If another write is published
//! first, what this one wrote is applied again to a shadow of that result.

mod chunks;
mod layout;
mod metadata;
mod plan;
mod references;
mod shadow;
mod spared;

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rust_hdf5::{H5File, LibverBound};

use super::journal;
use super::read::{hdf5_error, read_stored};
use crate::io::container::contain_panic;
use crate::io::joint::{self, Writer};
use crate::io::output::refusal;
use crate::io::staging::{Destination, Stage};
use crate::io::{Contents, Target, TargetInfo, WriteOptions};
use crate::types::{Error, ErrorKind, Grid, Region, Result, volume};
use chunks::Chunks;
use plan::Plan;
use shadow::Shadow;

/// Evaluates `$body` with `$T` naming the Rust type of `$dtype`, and `i8` for `bool`.
macro_rules! with_number {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::types::with_element!(@arms $dtype, $T, $body,
            Bool i8, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64, F32 f32, F64 f64,
            C64 $crate::io::hdf5::datatype::Compound<f32>, C128 $crate::io::hdf5::datatype::Compound<f64>)
    };
}
use with_number;

/// What a save asks for.
struct Request {
    path: PathBuf,
    contents: Contents,
    options: WriteOptions,
    is_netcdf: bool,
}

/// A target for each array. With `is_netcdf`, the file follows NetCDF-4's conventions.
pub(in crate::io) fn targets(
    path: &Path,
    contents: &Contents,
    options: &WriteOptions,
    is_netcdf: bool,
) -> Result<Vec<Arc<dyn Target>>> {
    let (path, contents, options) = (path.into(), contents.clone(), options.clone());
    let request = Arc::new(Request { path, contents, options, is_netcdf });
    let infos: Vec<_> = Plan::new(&request)?.slots.into_iter().map(|slot| slot.info).collect();
    Ok(joint::targets(infos.clone(), move || {
        // Keeps the file as it is from the plan to the shadow. The plan reports any failure.
        let _settled = request.path.is_file().then(|| journal::settle(&request.path));
        let plan = Plan::new(&request)?;
        let holds = |(new, old): (&TargetInfo, &TargetInfo)| {
            let is_cut_alike = new.chunk == old.chunk && new.scratch_bytes <= old.scratch_bytes;
            new.offset == old.offset && (new.chunk.is_none() || is_cut_alike)
        };
        if !plan.slots.iter().map(|slot| &slot.info).zip(&infos).all(holds) {
            return Err(overtaken(&request.path));
        }
        Ok(Box::new(Staged::begin(request.clone(), plan)?))
    }))
}

struct Staged {
    request: Arc<Request>,
    plan: Plan,
    shadow: Option<Shadow>,
    // Declared before the stage, so that the file is closed before the stage is removed.
    arrays: Vec<Chunks>,
    file: Unfinished,
    stage: Stage,
}

/// A staged file. If rust-hdf5 dropped it on a full disk, it would print that the file is corrupt.
struct Unfinished(Option<H5File>);

impl Unfinished {
    fn close(&mut self, name: impl Display + Copy) -> Result<()> {
        let Some(file) = self.0.take() else { return Ok(()) };
        contain_panic(name, || file.close_no_sync().map_err(|it| hdf5_error(name, it)))
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        let _ = self.close("");
    }
}

impl Staged {
    fn begin(request: Arc<Request>, plan: Plan) -> Result<Self> {
        let destination = Destination {
            path: request.path.clone(),
            overwrite: plan.base.is_some() || request.options.overwrite,
            check_directory: |_| {
                Err(io::Error::other("refusing to replace a directory with a file"))
            },
        };
        let (stage, name) = (destination.stage()?, request.path.display());
        let shadow = plan.base.as_ref().map(|base| Shadow::create(base, &plan, &stage.path()));
        let shadow = shadow.transpose().map_err(|error| stage.error(error))?;
        let build = || {
            // The format of HDF5 1.8, whose chunk index takes no room for an axis to grow.
            let options = H5File::options().no_locking();
            let file = match plan.base {
                Some(_) => options.open_rw(stage.path()),
                None => options
                    .libver(LibverBound::V18)
                    .track_order(plan.is_netcdf)
                    .create(stage.path()),
            }?;
            if plan.superblock == Some(2) {
                file.set_libver_bound(LibverBound::V18)?;
            }
            let (arrays, file) =
                (layout::apply(&file, &plan, &request.contents), Unfinished(Some(file)));
            Ok((arrays?, file))
        };
        let (arrays, file) = contain_panic(&name, || build().map_err(|it| hdf5_error(&name, it)))?;
        Ok(Self { request, plan, shadow, arrays, file, stage })
    }

    /// Writes what is left, and gives what there is to publish.
    fn close(mut self) -> Result<(Stage, Option<Shadow>, Plan)> {
        // The datasets outlive this, since dropping one writes its cache with no word of a failure.
        self.file.close(&self.request.path.display())?;
        // A shadow with holes is seldom kept, so it is flushed only then.
        if self.shadow.as_ref().is_none_or(Shadow::is_whole) {
            self.stage.flush().map_err(|error| self.stage.error(error))?;
        }
        Ok((self.stage, self.shadow, self.plan))
    }

    /// Writes the arrays again, from the file `earlier` in which they went to `places`.
    fn repeat(&self, earlier: &Path, places: &[plan::Slot]) -> Result<()> {
        let failed = |error| hdf5_error(self.request.path.display(), error);
        let earlier = H5File::options().no_locking().open(earlier).map_err(failed)?;
        for (index, array) in self.request.contents.arrays.iter().enumerate() {
            let (info, size) = (&self.plan.slots[index].info, array.dtype.size());
            if info.offset != places[index].info.offset {
                return Err(overtaken(&self.request.path));
            }
            let dataset = earlier.dataset(&places[index].path).map_err(failed)?;
            let any = || Grid::open(array.shape.len()).chunk_shape(&array.shape, size);
            let chunk = info.chunk.clone().unwrap_or_else(any);
            let words = |bytes: usize| vec![0u64; bytes.div_ceil(size_of::<u64>())];
            let (mut data, mut scratch) = (words(volume(&chunk) * size), words(info.scratch_bytes));
            let whole = Region { start: info.offset.clone(), len: array.shape.clone() };
            let end_of = |axis: usize, at: usize| (at + 1).next_multiple_of(chunk[axis]);
            whole.split(end_of, |part| {
                let data = &mut bytemuck::cast_slice_mut(&mut data)[..part.volume() * size];
                read_stored(&dataset, part, size, data).map_err(failed)?;
                self.write(
                    index,
                    &part.within(&whole.start),
                    data,
                    bytemuck::cast_slice_mut(&mut scratch),
                )
            })?;
        }
        Ok(())
    }
}

impl Writer for Staged {
    fn write(&self, array: usize, region: &Region, data: &[u8], scratch: &mut [u8]) -> Result<()> {
        let slot = &self.plan.slots[array];
        let start = region.start.iter().zip(&slot.info.offset).map(|(at, by)| at + by).collect();
        let region = Region { start, len: region.len.clone() };
        let (name, data) = (&slot.info.name, &data[..region.volume() * slot.dtype.size()]);
        let mut write = || self.arrays[array].write(slot, &region, data, scratch);
        contain_panic(name, || write().map_err(|error| hdf5_error(name, error)))
    }

    fn publish(self: Box<Self>) -> Result<()> {
        let request = self.request.clone();
        let (stage, shadow, plan) = self.close()?;
        let failed = |error| stage.error(error);
        let turn = stage.take_turn().map_err(failed)?;
        let publish = |stage: &Stage, shadow: Option<Shadow>, plan: &Plan| match shadow {
            Some(shadow) => shadow.publish(stage, &turn, &plan.removed).map_err(failed),
            None => stage.replace(&turn).map_err(failed),
        };
        if shadow.as_ref().map_or_else(|| !request.path.exists(), |it| it.base.check().is_ok()) {
            return publish(&stage, shadow, &plan);
        }
        if request.joins() && request.path.is_file() {
            // To open it would wait for this very turn to end.
            shadow::open_unless_written(&request.path).map_err(failed)?;
        }
        let next = Plan::new(&request)?;
        if !request.joins() {
            return publish(&stage, None, &next);
        }
        let again = Self::begin(request, next)?;
        again.repeat(&stage.path(), &plan.slots)?;
        let (again, shadow, next) = again.close()?;
        publish(&again, shadow, &next)
    }
}

fn overtaken(path: &Path) -> Error {
    refusal(ErrorKind::Io, path.display(), "another write changed the same array; run this again")
}
