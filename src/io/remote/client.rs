//! A blocking map from keys to the objects under one URL.
//!
//! Every call retries a few times, gives its core away while it waits, and fails with
//! `Interrupted` on a cancellation. An error names neither the URL nor the key, and no secret.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use futures_util::TryStreamExt;
use object_store::path::Path as Location;
use object_store::{GetOptions, GetRange, GetResult, ObjectStore, ObjectStoreExt, PutMode};

use super::blocking::finish;
use super::failure::explain;
use super::service::Service;
use crate::io::input::invalid;

/// A server is silent throughout an upload, so that may take this many timeouts.
const UPLOAD_PATIENCE: u32 = 20;

/// Clones share their connections.
#[derive(Clone)]
pub(in crate::io) struct Client {
    stores: Arc<Stores>,
    prefix: String,
}

struct Stores {
    service: Service,
    reader: Box<dyn ObjectStore>,
    uploader: OnceLock<Box<dyn ObjectStore>>,
}

/// The part of an object to fetch.
#[derive(Clone, Debug)]
pub(in crate::io) enum Span {
    Whole,
    /// Not empty. It is cut off at the object's end.
    Range(Range<u64>),
    /// The last so many bytes, or all if there are fewer.
    Tail(u64),
}

/// What one `get` gave.
#[derive(Debug)]
pub(in crate::io) struct Fetched {
    /// Bytes put at the front of the buffer.
    pub(in crate::io) len: usize,
    /// Bytes in the whole object.
    pub(in crate::io) size: u64,
    /// It changes when the object does, if the server gives one.
    pub(in crate::io) tag: Option<String>,
}

impl Client {
    /// What one request allocates, besides a `put`'s copy of its bytes: hyper's buffer of up to
    /// 408 KiB, one more in flight, and the state of TLS.
    pub(in crate::io) const REQUEST_BYTES: usize = 1 << 20;

    /// Takes its settings from the process's environment. It sends no request.
    pub(in crate::io) fn open(url: &Path) -> io::Result<Self> {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Self::with_environment(url, variables)
    }

    pub(in crate::io) fn with_environment(
        url: &Path,
        environment: impl Iterator<Item = (String, String)>,
    ) -> io::Result<Self> {
        let (service, prefix) = Service::parse(url, environment)?;
        let stores = Stores { reader: service.connect(1)?, uploader: OnceLock::new(), service };
        Ok(Self { stores: Arc::new(stores), prefix })
    }

    /// A client for the keys under `path`.
    pub(in crate::io) fn join(&self, path: &str) -> Self {
        let prefix = format!("{}/{path}", self.prefix).trim_matches('/').into();
        Self { stores: self.stores.clone(), prefix }
    }

    /// Whether [`folders`](Self::folders) works. HTTP has no listings.
    pub(in crate::io) fn can_list(&self) -> bool {
        !self.stores.service.is_web_server()
    }

    /// Reads into the front of `buffer`, and refuses more than fits. `None` means a 404 only.
    pub(in crate::io) fn get(
        &self,
        key: &str,
        span: Span,
        buffer: &mut [u8],
    ) -> io::Result<Option<Fetched>> {
        finish(async {
            let Some(answer) = self.request(key, span, buffer.len()).await? else {
                return Ok(None);
            };
            let (size, tag) = (answer.meta.size, answer.meta.e_tag.clone());
            Ok(Some(Fetched { len: receive(answer, buffer).await?, size, tag }))
        })
    }

    /// Reads a whole object of at most `limit` bytes. `None` means a 404 only.
    pub(in crate::io) fn get_vec(&self, key: &str, limit: usize) -> io::Result<Option<Vec<u8>>> {
        finish(async {
            let Some(answer) = self.request(key, Span::Whole, limit).await? else {
                return Ok(None);
            };
            let mut bytes = vec![0; answer.meta.size as usize];
            receive(answer, &mut bytes).await?;
            Ok(Some(bytes))
        })
    }

    /// Stores an object, whole or not at all. It allocates a copy of `bytes`. It fails with
    /// `AlreadyExists` if the key does, and a plain web server gives `Unsupported`.
    pub(in crate::io) fn put(&self, key: &str, bytes: &[u8]) -> io::Result<()> {
        let (store, location, payload) =
            (self.uploader()?, self.locate(key)?, bytes.to_vec().into());
        finish(async {
            store.put_opts(&location, payload, PutMode::Create.into()).await.map_err(explain)
        })
        .map(drop)
    }

    /// [`put`](Self::put) for a file of any size. An upload in parts cannot be made to fail if the
    /// key exists, so `check` is asked just before that one is completed.
    #[cfg(any(feature = "tables", feature = "cluster"))]
    pub(in crate::io) fn put_file(
        &self,
        key: &str,
        file: std::fs::File,
        check: &dyn Fn() -> io::Result<()>,
    ) -> io::Result<()> {
        /// Above S3's least, and small enough for the memory that the limit leaves aside.
        const PART_BYTES: u64 = 8 << 20;
        const MAX_PARTS: u64 = 10_000;
        const PARTS_AT_ONCE: usize = 3;

        let len = file.metadata()?.len();
        let part_bytes = PART_BYTES.max(len.div_ceil(MAX_PARTS));
        let read = |start: u64| {
            let mut bytes = vec![0; part_bytes.min(len - start) as usize];
            crate::io::os::read_at(&file, &mut bytes, start).map(|()| bytes)
        };
        if len <= part_bytes {
            return self.put(key, &read(0)?);
        }
        let (store, location) = (self.uploader()?, self.locate(key)?);
        let mut upload = finish(async { store.put_multipart(&location).await.map_err(explain) })?;
        let starts = Vec::from_iter((0..len).step_by(part_bytes as usize));
        let sent = starts.chunks(PARTS_AT_ONCE).try_for_each(|starts| {
            let parts = starts.iter().map(|&start| read(start)).collect::<io::Result<Vec<_>>>()?;
            finish(async {
                let parts = parts.into_iter().map(|part| upload.put_part(part.into()));
                futures_util::future::try_join_all(parts).await.map(drop).map_err(explain)
            })
        });
        (sent.and_then(|()| check()))
            .and_then(|()| finish(async { upload.complete().await.map(drop).map_err(explain) }))
            // If this fails too, the parts stay hidden until the store expires them.
            .inspect_err(|_| drop(finish(async { upload.abort().await.map_err(explain) })))
    }

    /// [`put`](Self::put) over any object that is there.
    #[cfg(feature = "cluster")]
    pub(in crate::io) fn replace(&self, key: &str, bytes: &[u8]) -> io::Result<()> {
        let (store, location) = (self.uploader()?, self.locate(key)?);
        finish(async { store.put(&location, bytes.to_vec().into()).await.map_err(explain) })
            .map(drop)
    }

    /// Removes every object under it.
    #[cfg(feature = "cluster")]
    pub(in crate::io) fn clear(&self) -> io::Result<()> {
        use futures_util::StreamExt;
        let (store, root) = (&self.stores.reader, self.locate("")?);
        finish(async {
            let locations = store.list(Some(&root)).map_ok(|object| object.location).boxed();
            let mut removals = store.delete_stream(locations);
            while let Some(removal) = removals.next().await {
                found(removal)?;
            }
            Ok(())
        })
    }

    fn uploader(&self) -> io::Result<&dyn ObjectStore> {
        let Stores { service, uploader, .. } = &*self.stores;
        Ok(match uploader.get() {
            Some(store) => &**store,
            None => &**service.connect(UPLOAD_PATIENCE).map(|new| uploader.get_or_init(|| new))?,
        })
    }

    /// The first parts of the keys that have several.
    pub(in crate::io) fn folders(&self) -> io::Result<Vec<String>> {
        let (store, root) = (&self.stores.reader, self.locate("")?);
        let listing =
            finish(async { store.list_with_delimiter(Some(&root)).await.map_err(explain) })?;
        Ok(listing.common_prefixes.iter().filter_map(Location::filename).map(Into::into).collect())
    }

    /// The first `most` keys at any depth, in no promised order.
    #[cfg(any(feature = "tables", feature = "cluster"))]
    pub(in crate::io) fn keys(&self, most: usize) -> io::Result<Vec<String>> {
        use futures_util::StreamExt;
        let root = self.locate("")?;
        let objects = self.stores.reader.list(Some(&root)).take(most).map_err(explain);
        let key = |location: Location| {
            let path = location.as_ref();
            path.strip_prefix(root.as_ref()).unwrap_or(path).trim_start_matches('/').to_owned()
        };
        finish(objects.map_ok(|object| key(object.location)).try_collect())
    }

    fn locate(&self, key: &str) -> io::Result<Location> {
        Location::parse(self.join(key).prefix)
            .map_err(|_| io::Error::other("the path has an empty, relative or unprintable part"))
    }

    async fn request(&self, key: &str, span: Span, limit: usize) -> io::Result<Option<GetResult>> {
        let (store, location) = (&self.stores.reader, self.locate(key)?);
        let range = match span {
            Span::Whole => None,
            Span::Range(range) => Some(GetRange::Bounded(range)),
            // Azure cannot count from the end.
            Span::Tail(len) if self.stores.service.is_azure() => {
                let Some(object) = found(store.head(&location).await)? else { return Ok(None) };
                Some(GetRange::Offset(object.size.saturating_sub(len)))
            }
            Span::Tail(len) => Some(GetRange::Suffix(len)),
        };
        let options = GetOptions { range, ..GetOptions::default() };
        let answer = found(store.get_opts(&location, options).await)?;
        match answer.as_ref().map(|answer| answer.range.end - answer.range.start) {
            Some(len) if len > limit as u64 => {
                Err(invalid(format!("{len} bytes are more than the {limit} that it can have")))
            }
            _ => Ok(answer),
        }
    }
}

fn found<T>(outcome: object_store::Result<T>) -> io::Result<Option<T>> {
    match outcome.map_err(explain) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Copies a body, whose declared length fits, to the front of `buffer`.
async fn receive(answer: GetResult, buffer: &mut [u8]) -> io::Result<usize> {
    let declared = (answer.range.end - answer.range.start) as usize;
    let (mut room, mut body) = (&mut buffer[..declared], answer.into_stream());
    while let Some(piece) = body.try_next().await.map_err(explain)? {
        let front = room.split_off_mut(..piece.len());
        front.ok_or_else(|| invalid("the server sent too much"))?.copy_from_slice(&piece);
    }
    if room.is_empty() { Ok(declared) } else { Err(ErrorKind::UnexpectedEof.into()) }
}
