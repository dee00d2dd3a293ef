//! Says why a request failed.
//!
//! object_store's messages quote URLs, settings and the server's answer, any of which may hold a
//! secret. None of their text is passed on: only a status, or the system's own words.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::iter::successors;

use object_store::client::{HttpError, HttpErrorKind};
use reqwest::StatusCode;

/// What comes before the status in object_store's message, whose type is private.
const STATUS_MARKER: &str = "status code: ";
/// Phrases of object_store's other private errors, and what each means.
const PHRASES: [(&str, &str); 5] = [
    ("redirect without LOCATION", "the bucket is in another region; set AWS_REGION"),
    ("Range request not supported", "the server does not answer range requests"),
    ("non-partial response", "the server does not answer range requests"),
    ("Content-Length Header missing", "the server's answer has no Content-Length"),
    ("invalid peer certificate", "the server's certificate is not trusted"),
];

/// The kind is `NotFound` only for the status 404.
pub(super) fn explain(error: object_store::Error) -> io::Error {
    use object_store::Error::{AlreadyExists, NotFound, NotImplemented};
    let causes = || successors(Some(&error as &(dyn Error + 'static)), |&cause| cause.source());
    let text: String = causes().map(ToString::to_string).collect();
    let status = (text.split_once(STATUS_MARKER))
        .and_then(|(_, rest)| StatusCode::from_bytes(rest.as_bytes().get(..3)?).ok());
    let transport = causes().find_map(|cause| cause.downcast_ref::<HttpError>());
    match (&error, status) {
        (AlreadyExists { .. }, _) => io::Error::new(ErrorKind::AlreadyExists, "it exists already"),
        (NotImplemented { .. }, _) => {
            io::Error::new(ErrorKind::Unsupported, "this kind of store cannot be written safely")
        }
        (_, Some(status)) => {
            let (kind, advice) = match status.as_u16() {
                404 if matches!(error, NotFound { .. }) => (ErrorKind::NotFound, ""),
                401 | 403 => (ErrorKind::PermissionDenied, "; check the credentials"),
                _ => (ErrorKind::Other, ""),
            };
            io::Error::new(kind, format!("the server answered {status}{advice}"))
        }
        _ if transport.is_some_and(|cause| cause.kind() == HttpErrorKind::Timeout) => {
            io::Error::new(ErrorKind::TimedOut, "the request timed out")
        }
        _ => {
            let known = PHRASES.iter().find(|(phrase, _)| text.contains(phrase));
            let system = causes().filter_map(|cause| cause.downcast_ref::<io::Error>()).last();
            io::Error::other(match (known, system, transport) {
                (Some((_, meaning)), ..) => (*meaning).into(),
                (_, Some(cause), _) => format!("the connection failed: {cause}"),
                (.., Some(_)) => "the connection failed".into(),
                _ => "the server's answer is malformed, or the credentials are".into(),
            })
        }
    }
}
