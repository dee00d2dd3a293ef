//! Object stores and web servers, reached by URL.
//!
//! A URL may hold a password or a signature, so a message shows it only through [`shown`].

#[cfg(feature = "remote")]
mod blocking;
#[cfg(feature = "remote")]
mod client;
#[cfg(feature = "remote")]
mod connector;
#[cfg(feature = "remote")]
mod failure;
#[cfg(feature = "remote")]
mod service;
#[cfg(all(feature = "remote", feature = "tables"))]
mod upload;

use std::path::Path;

#[cfg(feature = "remote")]
pub(super) use blocking::{CANCEL_POLL, cancelled};
#[cfg(feature = "remote")]
pub(super) use client::{Client, Span};
#[cfg(all(feature = "remote", feature = "tables"))]
pub(super) use upload::Upload;

const AZURE_SCHEMES: [&str; 3] = ["az", "abfs", "abfss"];
const OTHER_SCHEMES: [&str; 4] = ["s3", "gs", "http", "https"];

/// Whether `path` names a remote store rather than a file.
pub(crate) fn is_url(path: &Path) -> bool {
    split_scheme(path).is_some()
}

/// A path as messages show it: a URL has no user, password, query or fragment.
pub(crate) fn shown(path: &Path) -> String {
    let Some((scheme, rest)) = split_scheme(path) else { return path.display().to_string() };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    let after_colon = authority.rsplit([']', '@']).next().and_then(|host| host.split_once(':'));
    // A password that was not escaped may hold a slash, and so end the authority early.
    let has_password = after_colon.is_some_and(|(_, port)| port.parse::<u16>().is_err());
    let start = match authority.rfind('@') {
        _ if has_password => rest.rfind('@').map_or(0, |at| at + 1),
        // Azure puts the container where the user would be.
        Some(at) if !AZURE_SCHEMES.contains(&scheme) || authority[..at].contains(':') => at + 1,
        _ => 0,
    };
    let end = rest.find(['?', '#']).unwrap_or(rest.len());
    format!("{scheme}://{}", rest.get(start..end).unwrap_or("..."))
}

/// The error for a URL in a build that cannot reach one.
#[cfg(not(feature = "remote"))]
pub(super) fn compiled_out(url: &Path) -> crate::types::Error {
    super::input::compiled_out(url, "remote")
}

fn split_scheme(path: &Path) -> Option<(&'static str, &str)> {
    let (scheme, rest) = path.to_str()?.split_once("://")?;
    let mut known = AZURE_SCHEMES.into_iter().chain(OTHER_SCHEMES);
    Some((known.find(|known| known.eq_ignore_ascii_case(scheme))?, rest))
}
