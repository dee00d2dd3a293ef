//! An error on its way to another process. Its place arrives as text.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Blame, Details, Error};

impl Serialize for Error {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Details { kind, cause, blame, signal } = &*self.0;
        (kind, cause, blame.as_ref().map(|it| (it.operation(), it.place())), signal)
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Error {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (kind, cause, blame, signal): (_, _, Option<_>, _) =
            Deserialize::deserialize(deserializer)?;
        let blame = blame.map(|(operation, place)| Blame::Told { operation, place });
        Ok(Self(Arc::new(Details { kind, cause, blame, signal })))
    }
}
