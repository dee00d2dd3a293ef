//! Runs cases in a child process, which ends at its first fault. The next child takes the cases after it.

use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::{Command, Stdio, exit};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;
use std::{env, panic, thread};

use ndtile::Runtime;

use crate::oracle::draw::Draw;
use crate::oracle::seeds;

/// The file in which a child notes the seed and the command that it is at.
const NOTE: &str = ".case";
const IS_CHILD: &str = "NDTILE_FUZZ_CHILD";

const LIMIT_BYTES: usize = 64 << 20;
/// The limit, the 64 MiB that a process may take beyond it, and as much for what earlier cases left.
const RESIDENT_BYTES: usize = LIMIT_BYTES + (128 << 20);
/// An allocation or a file of a size that was only declared fails, rather than harm the machine.
const ADDRESS_BYTES: u64 = 2 << 30;
const FILE_BYTES: u64 = 256 << 20;

/// A case may well ask for endless work, so it is cancelled after this much processor time.
const CANCEL_MS: u64 = 25;
/// By this much it must have stopped. Neither depends on how busy the machine is.
const STOP_MS: u64 = 3000;
const POLL: Duration = Duration::from_millis(5);
/// A deadlock takes no processor time.
const MOST_POLLS: u64 = 20_000;

/// The processor time at which the current case began.
static BEGAN_MS: AtomicU64 = AtomicU64::new(0);
static POLLS: AtomicU64 = AtomicU64::new(0);

/// One case: its choices, and where it runs.
pub struct Trial {
    pub seed: u64,
    pub draw: Draw,
    runtime: Runtime,
    note: File,
}

pub type Case = Box<dyn Fn(&mut Trial)>;

impl Trial {
    /// Runs `ndtile eval`, and gives whether it succeeded.
    pub fn eval(&self, arguments: &[&str]) -> bool {
        self.begin(&format!("eval {arguments:?}"));
        let outcome = ndtile::cli::eval_on(&self.runtime, arguments);
        check_memory();
        outcome.is_ok()
    }

    /// Notes what runs next, which has the whole of the time.
    pub fn begin(&self, what: &str) {
        let line = format!("{} {what:.1500}\n", self.seed);
        self.note.write_all_at(line.as_bytes(), 0).unwrap();
        BEGAN_MS.store(processor_ms(), SeqCst);
        POLLS.store(0, SeqCst);
    }
}

/// Runs the case that `prepare` gives for `rounds` seeds, in an empty folder.
pub fn run(rounds: u64, prepare: fn(&Trial) -> Case) {
    let Range { mut start, end } = seeds(0..rounds);
    if env::var_os(IS_CHILD).is_some() {
        return run_here(start..end, prepare);
    }
    let (test, is_alone, mut faults) = (thread::current(), start + 1 == end, Vec::new());
    while start < end {
        let folder = tempfile::tempdir().unwrap();
        let child = Command::new(env::current_exe().unwrap())
            .args([test.name().unwrap(), "--exact", "--nocapture"])
            .envs([(IS_CHILD, "1"), ("NDTILE_SEEDS", &format!("{start}..{end}"))])
            .env("TMPDIR", folder.path())
            .current_dir(&folder)
            .stdout(Stdio::null())
            .output()
            .unwrap();
        if child.status.success() {
            break;
        }
        let note =
            String::from_utf8_lossy(&fs::read(folder.path().join(NOTE)).unwrap()).into_owned();
        let (note, cause) = (note.lines().next().unwrap(), String::from_utf8_lossy(&child.stderr));
        eprintln!("NDTILE_SEEDS={note}\n    {}: {}", child.status, cause.trim());
        let seed: u64 = note.split(' ').next().unwrap().parse().unwrap();
        assert!(!note.ends_with(" prepare"), "the samples cannot be made");
        if is_alone {
            eprintln!("its files are in {}", folder.keep().display());
        }
        faults.push(seed);
        start = seed + 1;
    }
    assert!(faults.is_empty(), "failed seeds: {faults:?}");
}

fn run_here(seeds: Range<u64>, prepare: fn(&Trial) -> Case) {
    for (resource, most) in
        [(libc::RLIMIT_AS, ADDRESS_BYTES), (libc::RLIMIT_FSIZE, FILE_BYTES), (libc::RLIMIT_CORE, 0)]
    {
        // SAFETY: it only reads the limits.
        unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: most, rlim_max: most }) };
    }
    // SAFETY: ignoring a signal installs no code.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    // A panic is a fault even where the library would catch it.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        exit(1);
    }));

    let runtime = Runtime::builder().threads(1).memory_bytes(LIMIT_BYTES).build().unwrap();
    let (note, watched) = (File::create(NOTE).unwrap(), runtime.clone());
    let mut trial = Trial { seed: seeds.start, draw: Draw(0), runtime, note };
    trial.begin("prepare");
    let case = prepare(&trial);
    trial.begin("start");
    thread::spawn(move || watch(&watched));
    for seed in seeds {
        (trial.seed, trial.draw) = (seed, Draw(seed));
        case(&mut trial);
    }
}

fn watch(runtime: &Runtime) {
    loop {
        thread::sleep(POLL);
        check_memory();
        let spent_ms = processor_ms().saturating_sub(BEGAN_MS.load(SeqCst));
        assert!(spent_ms < STOP_MS && POLLS.fetch_add(1, SeqCst) < MOST_POLLS, "it does not stop");
        if spent_ms > CANCEL_MS {
            runtime.cancel();
        }
    }
}

fn check_memory() {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let mut words = status.split_whitespace().skip_while(|&word| word != "VmHWM:");
    let peak = words.nth(1).unwrap().parse::<usize>().unwrap() << 10;
    assert!(peak < RESIDENT_BYTES, "it takes too much memory");
}

fn processor_ms() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes only to `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as u64 * 1000 + time.tv_nsec as u64 / 1_000_000
}

/// Removes a file or a folder, so that no case sees what another left.
pub fn remove(path: impl AsRef<Path>) {
    // It may be absent.
    let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
}
