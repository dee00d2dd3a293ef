//! A web server on the loopback address, which serves a directory and misbehaves on request.
//! It also stores, lists and removes files as S3 does.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;

pub struct Server {
    /// Such as `http://127.0.0.1:4000`.
    pub url: String,
    /// The head of each request so far, in lower case.
    pub requests: Arc<Mutex<Vec<String>>>,
}

pub enum Answer {
    /// The file, or a range of it, or 404.
    File,
    /// This status, with the request's head as its body.
    Status(u16),
    /// The whole file, whatever range was asked for.
    NoRanges,
    /// Half of the promised body.
    BreakOff,
    /// Nothing, until the client hangs up.
    Silence,
}

impl Server {
    /// `decide` is given each request's path. The server lasts as long as the process.
    pub fn start(root: &Path, decide: impl Fn(&str) -> Answer + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let site = Arc::new(Site { root: root.into(), decide, requests: requests.clone() });
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let site = site.clone();
                thread::spawn(move || site.converse(&stream));
            }
        });
        Self { url, requests }
    }
}

struct Site<F> {
    root: PathBuf,
    decide: F,
    requests: Arc<Mutex<Vec<String>>>,
}

impl<F: Fn(&str) -> Answer> Site<F> {
    /// The status and body for a request that only an object store takes.
    fn as_bucket(&self, head: &str, path: &Path, sent: &[u8]) -> Option<(u16, String)> {
        let line = head.lines().next()?;
        // Such a request happens in one step.
        let _alone = self.requests.lock().unwrap();
        // A client asks its metadata service for a token with a PUT too.
        if line.starts_with("PUT ") && !line.starts_with("PUT /metadata/") {
            if head.contains("if-none-match: *") && path.exists() {
                return Some((412, String::new()));
            }
            let mut file = tempfile::NamedTempFile::new_in(&self.root).unwrap();
            file.write_all(sent).unwrap();
            fs::create_dir_all(path.parent()?).unwrap();
            file.persist(path).unwrap();
            return Some((200, String::new()));
        }
        if line.starts_with("POST ") && line.contains("?delete") {
            let keys = str::from_utf8(sent).unwrap().split("<Key>").skip(1);
            let removed =
                String::from_iter(keys.filter_map(|it| it.split('<').next()).map(|key| {
                    fs::remove_file(path.join(key)).unwrap();
                    format!("<Deleted><Key>{key}</Key></Deleted>")
                }));
            return Some((200, format!("<DeleteResult>{removed}</DeleteResult>")));
        }
        let prefix = line.split_once("list-type=2&prefix=")?.1.split([' ', '&']).next()?;
        let pattern = format!("{}/{}**/*", path.display(), prefix.replace("%2F", "/"));
        let files = glob::glob(&pattern).unwrap().flatten().filter(|file| file.is_file());
        let listed = String::from_iter(files.map(|file| {
            let key = file.strip_prefix(path).unwrap().display();
            let facts = "<Size>1</Size><LastModified>1970-01-01T00:00:00Z</LastModified>";
            format!("<Contents><Key>{key}</Key>{facts}</Contents>")
        }));
        Some((200, format!("<ListBucketResult>{listed}</ListBucketResult>")))
    }

    fn converse(&self, mut stream: &TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(stream);
        loop {
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") {
                if reader.read_line(&mut head)? == 0 {
                    return Ok(());
                }
            }
            self.requests.lock().unwrap().push(head.to_lowercase());
            let path =
                head.split([' ', '?']).nth(1).unwrap().replace("%2E", ".").replace("%2F", "/");
            let range = head.lines().find_map(|line| line.strip_prefix("range: bytes="));
            let answer = (self.decide)(&path);
            let len = head.lines().find_map(|line| line.strip_prefix("content-length: "));
            let mut sent = vec![0; len.map_or(0, |len| len.parse().unwrap())];
            reader.read_exact(&mut sent)?;
            if let Some((status, body)) = self.as_bucket(&head, &self.root.join(&path[1..]), &sent)
            {
                let fields = format!("content-length: {}\r\netag: \"0\"", body.len());
                write!(stream, "HTTP/1.1 {status} _\r\n{fields}\r\n\r\n{body}")?;
                continue;
            }
            let (status, extra, body) = match (&answer, fs::read(self.root.join(&path[1..])), range)
            {
                (Answer::Silence, ..) => return reader.read(&mut [0]).map(drop),
                (Answer::Status(status), ..) => (*status, String::new(), head.clone().into_bytes()),
                (_, Err(_), _) => (404, String::new(), Vec::new()),
                (Answer::NoRanges, Ok(file), _) | (_, Ok(file), None) => (200, String::new(), file),
                (_, Ok(file), Some(range)) => partial(&file, range),
            };
            let fields = format!(
                "content-length: {}\r\netag: \"0\"\r\nlast-modified: {}\r\n{extra}",
                body.len(),
                "Thu, 01 Jan 1970 00:00:00 GMT"
            );
            let breaks = matches!(answer, Answer::BreakOff);
            let sent = if breaks { &body[..body.len() / 2] } else { &body };
            stream.write_all(
                &[format!("HTTP/1.1 {status} _\r\n{fields}\r\n").as_bytes(), sent].concat(),
            )?;
            if breaks {
                return Ok(());
            }
        }
    }
}

fn partial(file: &[u8], range: &str) -> (u16, String, Vec<u8>) {
    let (first, last) = range.split_once('-').unwrap();
    let (start, end) = match (first.parse::<usize>(), last.parse::<usize>()) {
        (Ok(first), last) => (first, last.map_or(file.len(), |last| file.len().min(last + 1))),
        (Err(_), len) => (file.len().saturating_sub(len.unwrap()), file.len()),
    };
    let field = format!("content-range: bytes {start}-{}/{}\r\n", end - 1, file.len());
    (206, field, file[start..end].to_vec())
}
