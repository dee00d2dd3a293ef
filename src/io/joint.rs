//! Several arrays that are written into one output, which is published with the last of them.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use super::{Sink, Target, TargetInfo};
use crate::memory::Budget;
use crate::types::{Region, Result, lock};

/// An output under way. Dropping it unpublished undoes it.
pub(super) trait Writer: Send + Sync {
    /// As [`Sink::offer_memory`], once for each array.
    fn offer_memory(&self, _budget: &Arc<Budget>, _bytes: usize) -> usize {
        0
    }

    /// As [`Sink::ticket`].
    fn ticket(&self) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    /// [`Sink::write`] for the array at this position.
    fn write(&self, array: usize, region: &Region, data: &[u8], scratch: &mut [u8]) -> Result<()>;

    fn publish(self: Box<Self>) -> Result<()>;
}

/// A target for each of `infos`. The first to begin calls `begin`.
pub(super) fn targets(
    infos: Vec<TargetInfo>,
    begin: impl Fn() -> Result<Box<dyn Writer>> + Send + Sync + 'static,
) -> Vec<Arc<dyn Target>> {
    shared_targets(infos, begin, |_| Ok(None))
}

/// The same for an output that other processes can [join](Target::join).
pub(super) fn shared_targets(
    infos: Vec<TargetInfo>,
    begin: impl Fn() -> Result<Box<dyn Writer>> + Send + Sync + 'static,
    join: impl Fn(&[u8]) -> Result<Option<Box<dyn Writer>>> + Send + Sync + 'static,
) -> Vec<Arc<dyn Target>> {
    let (begin, join) = (Box::new(begin), Box::new(join));
    let output = Arc::new(Output { begin, join, arrays: infos.len(), begun: Mutex::default() });
    let member = |(array, info)| {
        Arc::new(Member { output: Arc::clone(&output), array, info }) as Arc<dyn Target>
    };
    infos.into_iter().enumerate().map(member).collect()
}

type Join = dyn Fn(&[u8]) -> Result<Option<Box<dyn Writer>>> + Send + Sync;

struct Output {
    begin: Box<dyn Fn() -> Result<Box<dyn Writer>> + Send + Sync>,
    join: Box<Join>,
    arrays: usize,
    begun: Mutex<Weak<Begun>>,
}

struct Begun {
    writer: Box<dyn Writer>,
    unpublished: AtomicUsize,
}

struct Member {
    output: Arc<Output>,
    array: usize,
    info: TargetInfo,
}

struct MemberSink {
    begun: Arc<Begun>,
    array: usize,
}

impl Target for Member {
    fn info(&self) -> &TargetInfo {
        &self.info
    }

    fn begin(&self) -> Result<Box<dyn Sink>> {
        let mut shared = lock(&self.output.begun);
        let begun = match shared.upgrade() {
            Some(begun) => begun,
            None => Arc::new(Begun {
                writer: (self.output.begin)()?,
                unpublished: self.output.arrays.into(),
            }),
        };
        *shared = Arc::downgrade(&begun);
        Ok(Box::new(MemberSink { begun, array: self.array }))
    }

    fn join(&self, ticket: &[u8]) -> Result<Option<Box<dyn Sink>>> {
        Ok((self.output.join)(ticket)?.map(|writer| {
            let begun = Arc::new(Begun { writer, unpublished: 0.into() });
            Box::new(MemberSink { begun, array: self.array }) as _
        }))
    }
}

impl Sink for MemberSink {
    fn offer_memory(&self, budget: &Arc<Budget>, bytes: usize) -> usize {
        self.begun.writer.offer_memory(budget, bytes)
    }

    fn ticket(&self) -> Result<Vec<u8>> {
        self.begun.writer.ticket()
    }

    fn write(&self, region: &Region, data: &[u8], scratch: &mut [u8]) -> Result<()> {
        self.begun.writer.write(self.array, region, data, scratch)
    }

    fn publish(self: Box<Self>) -> Result<()> {
        let is_last = self.begun.unpublished.fetch_sub(1, Relaxed) == 1;
        Arc::into_inner(self.begun)
            .filter(|_| is_last)
            .map_or(Ok(()), |begun| begun.writer.publish())
    }
}
