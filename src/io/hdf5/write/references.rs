//! Keeps the list of a scale's users true when one of them is deleted.
//!
//! rust-hdf5 cannot detach a scale, and attaches nothing to one that lists a deleted dataset.

use std::collections::HashSet;

use rust_hdf5::format::FormatContext;
use rust_hdf5::format::messages::datatype::CompoundMember;
use rust_hdf5::{DatatypeMessage, H5Dataset, H5Type, Result};

const USERS: &str = "REFERENCE_LIST";

/// One entry of the list: an address, an axis in four bytes, and padding.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct User([u8; 16]);

// SAFETY: it is plain bytes, as many as the datatype describes, and any value of them is valid.
unsafe impl H5Type for User {
    fn hdf5_type() -> DatatypeMessage {
        let member =
            |name: &str, offset, datatype| CompoundMember { name: name.into(), offset, datatype };
        let reference = DatatypeMessage::object_reference(&FormatContext::default_v3());
        let members = vec![
            member("dataset", 0, reference),
            member("dimension", 8, DatatypeMessage::u32_type()),
        ];
        DatatypeMessage::compound(size_of::<Self>() as u32, members)
    }

    fn element_size() -> usize {
        size_of::<Self>()
    }
}

/// Drops the users of `scale` whose addresses are not among `kept`.
pub(super) fn prune(scale: &H5Dataset, kept: &HashSet<u64>) -> Result<()> {
    let Ok(list) = scale.attr(USERS) else { return Ok(()) };
    // Old files have no padding.
    let DatatypeMessage::Compound { size: size @ (12 | 16), members } = list.datatype()? else {
        return Ok(());
    };
    if !members.iter().map(|member| member.offset).eq([0, 8]) {
        return Ok(());
    }
    let stays = |entry: &&[u8]| {
        entry.first_chunk().is_some_and(|at| kept.contains(&u64::from_le_bytes(*at)))
    };
    let padded = |entry: &[u8]| User(std::array::from_fn(|at| if at < 12 { entry[at] } else { 0 }));
    let bytes = list.read_raw()?;
    let entries = bytes.chunks_exact(size as usize);
    let users: Vec<User> = entries.clone().filter(stays).map(padded).collect();
    if users.len() == entries.len() {
        return Ok(());
    }
    scale.new_attr::<User>().shape([users.len() as u64]).create(USERS)?.write_array(&users)
}
