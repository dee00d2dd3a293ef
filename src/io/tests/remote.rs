//! Remote reads, from servers that run in this process.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use super::server::{Answer, Server};
use super::stores::{read_strictly, unpack};
use super::*;
use crate::io::remote::{Client, Span, is_url, shown};
use crate::types::ErrorKind;
use crate::{DynArray, Runtime, prelude::Compute};

impl Server {
    fn at(&self, path: &str) -> PathBuf {
        format!("{}/{path}", self.url).into()
    }

    /// How many requests held this text.
    fn count(&self, text: &str) -> usize {
        self.requests.lock().unwrap().iter().filter(|head| head.contains(text)).count()
    }
}

/// Serves the fixtures, with `answer` for their chunks.
fn serve(answer: impl Fn() -> Answer + Send + Sync + 'static) -> Server {
    Server::start(
        &fixture(""),
        move |path| if path.contains("/c/") { answer() } else { Answer::File },
    )
}

fn client(url: impl AsRef<Path>, environment: &[(&str, &str)]) -> io::Result<Client> {
    Client::with_environment(url.as_ref(), environment.iter().map(|&(a, b)| (a.into(), b.into())))
}

#[test]
fn every_layout_reads_over_http() {
    let server = serve(|| Answer::File);
    assert_ramp(&server.at("v2.zarr"), "raw_fortran", DType::U32, Access::Chunks);
    assert_ramp(&server.at("v2.zarr/"), "blosc_fortran", DType::F64, Access::Chunks);
    assert_ramp(&server.at("v3.zarr/shards"), "", DType::I32, Access::Chunks);
    assert_ramp(&server.at("v3.zarr"), "shards_bare_index", DType::I32, Access::Chunks);
    let sparse = server.at("v3.zarr/sparse");
    assert_same(&read(&sparse, "").unwrap(), &[0.0, -0.0, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5]);
    assert_fails(read_strictly(&sparse), "an inner chunk is absent");
    assert_fails(open(&server.at("nothing.zarr"), None), "is not Zarr");
}

#[test]
fn a_shard_index_is_fetched_once() {
    let server = serve(|| Answer::File);
    let runtime = Runtime::builder().threads(1).build().unwrap();
    let array = DynArray::open(server.at("v3.zarr/shards")).unwrap();
    let sum = array.cast::<f64>().sum().compute_on(&runtime).unwrap();
    assert_eq!(sum, ramp(DType::I32, volume(&SHAPE)).iter().sum::<f64>());
    // Two shards, which hold 2 x 3 x 2 chunks of the array.
    assert_eq!([server.count("range: bytes=-"), server.count("/c/")], [2, 2 + 12]);
    assert_eq!(server.count("range: "), 2 + 12);
}

#[test]
fn a_shard_that_changes_or_is_damaged_is_an_error() {
    let (directory, path) = scratch_copy("v3.zarr/shards");
    let server = Server::start(directory.path(), |_| Answer::File);
    let source = open(&server.at("t"), None).unwrap().source;
    read_in_steps(&*source, 1).unwrap();
    edit(&path.join("c/0/0/0"), |bytes| bytes.push(0));
    assert_fails(read_in_steps(&*source, 1), "c/0/0/0: the shard changed");
    assert_fails(read(&server.at("t"), ""), "checksum mismatch in the shard's index");
    edit(&path.join("c/0/0/0"), |bytes| bytes.truncate(9));
    assert_fails(read(&server.at("t"), ""), "c/0/0/0: truncated");
    assert_fails(read(&serve(|| Answer::NoRanges).at("v3.zarr/shards"), ""), "range requests");
}

#[test]
fn consolidated_metadata_lists_and_own_metadata_wins() {
    let stores = unpack();
    let server = Server::start(stores.path(), |_| Answer::File);
    for (store, document) in [("labels2", ".zarray"), ("labels3", "zarr.json")] {
        let path = stores.path().join(store);
        replace(&path.join("dates").join(document), "[3]", "[4]");
        fs::remove_dir_all(path.join("spans")).unwrap();
        let entries = list_arrays(server.at(store)).unwrap();
        assert_eq!((entries.len(), &entries[0].shape[..]), (5, &[4][..]));
        let mut local = list_arrays(&path).unwrap();
        local.iter_mut().for_each(|entry| entry.stored_bytes = None);
        assert_eq!(entries, local);
        let image = list_arrays(server.at(&format!("{store}/image"))).unwrap();
        assert_eq!(image[0].dimensions, ["y", "x"]);
    }
    assert_fails(list_arrays(server.at("codecs3")), "no consolidated metadata");
}

#[test]
fn a_passing_failure_is_retried() {
    let count = AtomicUsize::new(0);
    let server = serve(move || match count.fetch_add(1, SeqCst) {
        0 => Answer::Status(500),
        1 => Answer::Status(503),
        2 => Answer::BreakOff,
        _ => Answer::File,
    });
    assert_eq!(read(&server.at("v3.zarr/raw"), "").unwrap(), ramp(DType::I64, volume(&SHAPE)));
}

#[test]
fn a_lasting_failure_is_never_fill_and_shows_no_secret() {
    for (status, attempts) in [(403, 1), (405, 1), (500, 7)] {
        let server = serve(move || Answer::Status(status));
        let url = format!("{}/v3.zarr/raw?key=secret", server.url.replace("//", "//me:se%40cret@"));
        let message = read(Path::new(&url), "").unwrap_err().to_string();
        let start =
            format!("{}/v3.zarr/raw, chunk c/0/0/0: the server answered {status}", server.url);
        assert!(message.starts_with(&start) && !message.contains("cret"), "{message}");
        assert_eq!(server.count("/c/0/0/0?key=secret"), attempts);
        // From `printf me:se@cret | base64`.
        assert_eq!(server.count(&"Basic bWU6c2VAY3JldA==".to_lowercase()), server.count("get "));
    }
}

#[test]
fn a_silent_server_times_out() {
    let server = serve(|| Answer::Silence);
    let client = client(&server.url, &[("NDTILE_REMOTE_TIMEOUT", "0.05")]).unwrap();
    let error = client.get("v3.zarr/raw/c/0/0/0", Span::Whole, &mut [0; 999]).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::TimedOut, "{error}");
}

#[test]
fn a_body_past_its_bound_is_refused() {
    let client = client(serve(|| Answer::File).at("v3.zarr/raw"), &[]).unwrap();
    assert_eq!(client.get_vec("c/0/0/0", 504).unwrap().unwrap().len(), 504);
    assert_eq!(client.get_vec("c/0/0/0", 503).unwrap_err().kind(), io::ErrorKind::InvalidData);
}

#[test]
fn a_cancellation_ends_a_wait() {
    #[derive(Default)]
    struct Host {
        cancelled: AtomicBool,
        lent_cores: AtomicUsize,
    }
    impl wait::Host for Host {
        fn release_core(&self) {
            self.lent_cores.fetch_add(1, SeqCst);
        }
        fn claim_core(&self) {
            self.lent_cores.fetch_sub(1, SeqCst);
        }
        fn is_cancelled(&self) -> bool {
            self.cancelled.load(SeqCst)
        }
    }
    let host = Arc::new(Host::default());
    let watched = host.clone();
    let server = serve(move || {
        // One read waits for the index, and the other for the first.
        while watched.lent_cores.load(SeqCst) < 2 {
            std::thread::yield_now();
        }
        watched.cancelled.store(true, SeqCst);
        Answer::Silence
    });
    let source = open(&server.at("v3.zarr/shards"), None).unwrap().source;
    let read = || wait::hosted(host.clone(), || read_in_steps(&*source, 1));
    let outcomes =
        std::thread::scope(|s| [s.spawn(read), s.spawn(read)].map(|t| t.join().unwrap()));
    assert_eq!(outcomes.map(|outcome| outcome.unwrap_err().kind()), [ErrorKind::Cancelled; 2]);
    assert_eq!(host.lent_cores.load(SeqCst), 0);
}

#[test]
fn clouds_are_anonymous_unless_the_environment_has_credentials() {
    let server = serve(|| Answer::File);
    let (url, metadata) = (server.url.as_str(), format!("{}/metadata", server.url));
    let amazon = [("AWS_ENDPOINT_URL", url), ("AWS_METADATA_ENDPOINT", &metadata)];
    // The name of an Azure container has no dot.
    let bucket = Server::start(&fixture("v3.zarr"), |_| Answer::File);
    let azure = [
        ("AZURE_STORAGE_ENDPOINT", bucket.url.as_str()),
        ("AZURE_STORAGE_ACCOUNT_NAME", "account"),
        ("AZURE_MSI_ENDPOINT", &metadata),
    ];
    let get = |url: &str, environment: &[(&str, &str)]| {
        let found = client(url, environment).unwrap().get_vec("zarr.json", 9999).unwrap();
        assert_eq!(found.unwrap(), fs::read(fixture("v3.zarr/raw/zarr.json")).unwrap());
    };
    get("s3://v3.zarr/raw", &amazon);
    get("az://raw", &azure);
    assert_eq!([server.count("get "), server.count("authorization")], [1, 0]);
    assert_eq!([bucket.count("get "), bucket.count("authorization")], [1, 0]);

    let keys = [("AWS_ACCESS_KEY_ID", "dummy"), ("AWS_SECRET_ACCESS_KEY", "dummy")];
    get("s3://v3.zarr/raw/", &[amazon, keys].concat());
    get("abfs://raw?sig=dummy", &azure);
    get("gs://v3.zarr/raw", &[("GOOGLE_BASE_URL", url), ("GOOGLE_BEARER_TOKEN", "dummy")]);
    assert_eq!([server.count("credential=dummy"), server.count("bearer dummy")], [1, 1]);
    assert_eq!([bucket.count("sig=dummy"), server.count("/metadata")], [1, 0]);

    let opted_in = [amazon[0], amazon[1], ("NDTILE_INSTANCE_CREDENTIALS", "1")];
    assert!(client("s3://v3.zarr/raw", &opted_in).unwrap().get_vec("zarr.json", 9999).is_err());
    assert_eq!(server.count("/metadata"), 1);
}

#[test]
fn urls_are_shown_without_secrets() {
    for (url, expected) in [
        ("https://me:secret@host:80/a@b?secret#secret", "https://host:80/a@b"),
        ("https://secret@host/a", "https://host/a"),
        ("http://[::1]:80/a", "http://[::1]:80/a"),
        ("s3://key:sec/ret@bucket/a", "s3://bucket/a"),
        (
            "abfs://box@account.dfs.core.windows.net/a?sig=secret",
            "abfs://box@account.dfs.core.windows.net/a",
        ),
    ] {
        assert!(is_url(Path::new(url)));
        assert_eq!(shown(Path::new(url)), expected);
    }
    assert!(!is_url(Path::new("s3:/a")) && !is_url(Path::new("./http://a")));
    let split = |url: &str| split_dataset(Path::new(url));
    assert_eq!(split("http://[::1]/a"), ("http://[::1]/a".into(), None));
    assert_eq!(split("http://[::1]/a?b::c"), ("http://[::1]/a?b".into(), Some("c".into())));
}

#[cfg(feature = "cluster")]
#[test]
fn a_depot_in_a_bucket_keeps_and_removes_its_own() {
    use crate::io::depot::objects::ObjectDepot;
    use crate::journal::Depot;

    let root = tempfile::tempdir().unwrap();
    let server = Server::start(root.path(), |_| Answer::File);
    let [depot, other] = ["s3://bucket/job", "s3://bucket/job2"].map(|url| {
        let client = client(url, &[("AWS_ENDPOINT_URL", &*server.url)]).unwrap();
        ObjectDepot::new(Path::new(url), client).unwrap()
    });
    assert_eq!(depot.get("0.outcome").unwrap(), None);
    for (depot, byte) in [(&depot, 1), (&depot, 2), (&other, 3)] {
        depot.put("0.outcome", &[byte]).unwrap();
    }
    assert_eq!(depot.get("0.outcome").unwrap(), Some(vec![2]));

    let names = [b"ab", b"cd"].map(|front| {
        let draft = depot.create("0.1.").unwrap();
        draft.write(2, b"yz").and_then(|()| draft.write(0, front)).unwrap();
        draft.keep().unwrap()
    });
    for (name, expected) in names.iter().zip([b"by", b"dy"]) {
        let mut out = [0; 2];
        depot.read(name, 1, &mut out).unwrap();
        assert_eq!(&out, expected);
        assert_fails(depot.read(name, 3, &mut out), "missing or short");
    }

    depot.remove().unwrap();
    assert_eq!(fs::read_dir(root.path().join("bucket/job")).unwrap().count(), 0);
    assert_eq!(other.get("0.outcome").unwrap(), Some(vec![3]));
    assert_fails(crate::io::depot::at(&server.at("job"), false).map(drop), "cannot be written");
}
