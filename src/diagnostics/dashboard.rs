//! Serves a recorder's page to browsers on this machine.
//!
//! It changes nothing, and answers only requests that name it as their host: otherwise a foreign
//! site could point its own name at 127.0.0.1 and read the page. The page's path is random, which
//! keeps the machine's other users out.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use tiny_http::{Header, Method, Request, Response, Server};

use super::{Recorder, page};
use crate::types::{Error, ErrorKind, Result};

const HOSTS: [&str; 2] = ["127.0.0.1", "localhost"];
const TEXT: &str = "text/plain";
/// The page holds the rest of its policy.
const HEADERS: [(&str, &str); 5] = [
    ("Allow", "GET"),
    ("Cache-Control", "no-store"),
    ("Content-Security-Policy", "frame-ancestors 'none'"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
];

/// A live page about a [`Recorder`], which is served until this is dropped.
#[must_use = "the server stops when this is dropped"]
pub struct Dashboard {
    server: Arc<Server>,
    port: u16,
    path: String,
}

impl Recorder {
    /// Serves the live page at 127.0.0.1, on `port` or, if that is 0, on any free one. Its
    /// [address](Dashboard::url) has a random path.
    ///
    /// ```
    /// use ndtile::{Recorder, Runtime};
    ///
    /// let recorder = Recorder::new();
    /// let runtime = Runtime::builder().record(&recorder).build()?;
    /// let dashboard = recorder.serve(0)?;
    /// assert!(dashboard.url().starts_with("http://127.0.0.1:"));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    pub fn serve(&self, port: u16) -> Result<Dashboard> {
        let refuse = |error: &dyn fmt::Display| {
            Error::new(ErrorKind::Io, format!("cannot serve at 127.0.0.1:{port}: {error}"))
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|it| refuse(&it))?;
        let port = listener.local_addr().map_err(|it| refuse(&it))?.port();
        let server = Arc::new(Server::from_listener(listener, None).map_err(|it| refuse(&it))?);
        // Its keys come from the system's random source.
        let random = RandomState::new();
        let path = format!("/{:016x}{:016x}/", random.hash_one(0), random.hash_one(1));
        let (recorder, requests, own) = (self.clone(), Arc::clone(&server), path.clone());
        let serve = move || requests.incoming_requests().for_each(|it| answer(it, &own, &recorder));
        let thread = std::thread::Builder::new().name("ndtile-dashboard".into());
        thread.spawn(serve).map_err(|it| refuse(&it))?;
        Ok(Dashboard { server, port, path })
    }
}

impl Dashboard {
    /// The address to open.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}{}", self.port, self.path)
    }
}

impl Drop for Dashboard {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

impl fmt::Debug for Dashboard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Dashboard({})", self.url())
    }
}

fn answer(request: Request, path: &str, recorder: &Recorder) {
    let (status, kind, body) = match request.url().strip_prefix(path) {
        _ if !is_for_loopback(&request) => {
            (403, TEXT, "the host must be 127.0.0.1 or localhost\n".into())
        }
        _ if *request.method() != Method::Get => (405, TEXT, "the dashboard is read-only\n".into()),
        Some("") => (200, "text/html; charset=utf-8", page::html(&recorder.state(), true)),
        Some("state") => (200, "application/json", recorder.state()),
        _ => (404, TEXT, "there is no such page; open the whole address that ndtile gave\n".into()),
    };
    let headers = HEADERS.into_iter().chain([("Content-Type", kind)]);
    let headers = headers.filter_map(|(name, value)| Header::from_bytes(name, value).ok());
    let response = Response::from_data(body).with_status_code(status);
    // A browser that has gone needs no answer.
    let _ = request.respond(headers.fold(response, Response::with_header));
}

/// Any port will do, since a tunnel may forward another.
fn is_for_loopback(request: &Request) -> bool {
    let hosts = Vec::from_iter(request.headers().iter().filter(|it| it.field.equiv("Host")));
    let [host] = hosts[..] else { return false };
    let (name, port) = host.value.as_str().split_once(':').unwrap_or((host.value.as_str(), "80"));
    HOSTS.iter().any(|it| it.eq_ignore_ascii_case(name)) && port.parse::<u16>().is_ok()
}
