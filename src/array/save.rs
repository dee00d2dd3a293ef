//! Writes, which are lazy like everything else so that they can share a pass with other results.

use std::path::{Path, PathBuf};

use super::{DynArray, LazyArray};
use crate::compute::{Compute, Requests, Results};
use crate::graph::Node;
use crate::io::{self, Codec, WriteOptions};
use crate::types::{Element, Origin, Result};

/// A pending write. Computing it leaves the whole new output or, on failure, whatever was there.
#[derive(Clone, Debug)]
#[must_use = "nothing is written until this is computed"]
pub struct Save {
    array: DynArray,
    path: PathBuf,
    options: WriteOptions,
    origin: Origin,
}

impl Save {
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
}

impl Compute for Save {
    type Output = ();

    fn request(&self, requests: &mut Requests) -> Result<()> {
        let (node, chunk) = (&self.array.built()?.node, self.array.chunks()?);
        let array = io::ArraySpec {
            name: "data".into(),
            shape: node.shape.clone(),
            dtype: node.dtype,
            chunk: chunk.into(),
            dimensions: Vec::new(),
            attributes: Default::default(),
            is_coordinate: false,
            placement: io::Placement::New,
        };
        let contents = io::Contents {
            form: io::Form::Bare,
            group: String::new(),
            attributes: Default::default(),
            arrays: vec![array],
            texts: Vec::new(),
        };
        for target in io::targets(&self.path, &contents, &self.options)
            .map_err(|error| error.at(self.origin))?
        {
            requests.push(Node::write(node, target, self.origin));
        }
        Ok(())
    }

    fn take_output(&self, _: &mut Results) -> Result<()> {
        Ok(())
    }
}

impl DynArray {
    /// A pending write to a path that ends in `.zarr` or `.npy`. Zarr gets the array's
    /// [`chunks`](Self::chunks).
    #[track_caller]
    pub fn save(&self, path: impl AsRef<Path>) -> Save {
        let (array, path) = (self.clone(), path.as_ref().into());
        Save { array, path, options: WriteOptions::default(), origin: Origin::here("save") }
    }
}

impl<T: Element> LazyArray<T> {
    /// A pending write. See [`DynArray::save`].
    #[track_caller]
    pub fn save(&self, path: impl AsRef<Path>) -> Save {
        self.0.save(path)
    }
}
