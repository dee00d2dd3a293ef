//! Writes HDF5 and NetCDF-4.
//!
//! An existing file is never changed in place: a copy is, and then takes its name. If another write
//! got there first, what this one wrote is applied again to a copy of that result.

mod chunks;
mod layout;
mod metadata;
mod plan;
mod references;

use std::fs::{self, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rust_hdf5::{H5File, LibverBound};

use super::read::{hdf5_error, read_stored};
use crate::io::container::contain_panic;
use crate::io::joint::{self, Writer};
use crate::io::output::refusal;
use crate::io::staging::{Destination, Stage};
use crate::io::{Contents, Target, TargetInfo, WriteOptions};
use crate::types::{Error, ErrorKind, Grid, Region, Result, volume};
use chunks::Chunks;
use plan::Plan;

/// Evaluates `$body` with `$T` naming the Rust type of `$dtype`, and `i8` for `bool`.
macro_rules! with_number {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::types::with_element!(@arms $dtype, $T, $body,
            Bool i8, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64, F32 f32, F64 f64)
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
    // Declared before the stage, so that the file is closed before the stage is removed.
    arrays: Vec<Chunks>,
    file: H5File,
    stage: Stage,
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
        if let Some(base) = &plan.base {
            let original = base.open()?;
            // libhdf5 holds this lock while it writes, and the file is not whole until it is done.
            if let Err(TryLockError::WouldBlock) = original.try_lock_shared() {
                return Err(refusal(
                    ErrorKind::Io,
                    name,
                    "another program has it open for writing",
                ));
            }
            fs::copy(&base.path, stage.path()).map_err(|error| stage.error(error))?;
        }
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
            Ok((layout::apply(&file, &plan, &request.contents)?, file))
        };
        let (arrays, file) = contain_panic(&name, || build().map_err(|it| hdf5_error(&name, it)))?;
        Ok(Self { request, plan, arrays, file, stage })
    }

    /// Writes what is left, and gives the stage.
    fn close(self) -> Result<Stage> {
        let name = self.request.path.display();
        // The datasets outlive this, since dropping one writes its cache with no word of a failure.
        contain_panic(&name, || self.file.close_no_sync().map_err(|it| hdf5_error(&name, it)))?;
        Ok(self.stage)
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
        let (request, slots) = (self.request.clone(), self.plan.slots.clone());
        let base = self.plan.base.clone();
        let stage = self.close()?;
        let failed = |error| stage.error(error);
        let turn = stage.flush().and_then(|()| stage.take_turn()).map_err(failed)?;
        if base.map_or_else(|| !request.path.exists(), |base| base.check().is_ok()) {
            return stage.replace(&turn).map_err(failed);
        }
        let plan = Plan::new(&request)?;
        if !request.joins() {
            return stage.replace(&turn).map_err(failed);
        }
        let base = plan.base.clone();
        let again = Self::begin(request, plan)?;
        again.repeat(&stage.path(), &slots)?;
        let again = again.close()?;
        again.flush().map_err(failed)?;
        base.map_or(Ok(()), |base| base.check())?;
        again.replace(&turn).map_err(failed)
    }
}

fn overtaken(path: &Path) -> Error {
    refusal(ErrorKind::Io, path.display(), "another write changed the same array; run this again")
}
