//! Drives the `ndtile` binary. Expected values are what Python 3.11, NumPy 2.4 and xarray print.

mod labelled;
mod pictures;
mod tables;

use std::fs;
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

const X: &str = "x = array([[1, -2, 3], [4, 5, -6]]); ";
const PACKED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/data/packed.nc");
const ZARR: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/data/temperature.zarr");

/// An empty folder to run in.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ndtile"));
        command.args(arguments).current_dir(&self.0).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// The standard output of a command that must succeed in silence.
    fn succeeds(&self, arguments: &[&str]) -> String {
        let Output { status, stdout, stderr } = self.command(arguments).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&stderr), "", "{arguments:?}");
        assert!(status.success(), "{arguments:?}");
        String::from_utf8(stdout).unwrap()
    }

    /// The standard error of a command that must end with `code` and no output.
    fn fails(&self, code: i32, arguments: &[&str]) -> String {
        let Output { status, stdout, stderr } = self.command(arguments).output().unwrap();
        assert_eq!((status.code(), stdout.len()), (Some(code), 0), "{arguments:?}");
        String::from_utf8(stderr).unwrap()
    }

    fn files(&self) -> usize {
        fs::read_dir(&self.0).unwrap().count()
    }

    fn stat(&self, name: &str) -> f64 {
        let text = fs::read_to_string(self.0.path().join("stats.json")).unwrap();
        serde_json::from_str::<serde_json::Value>(&text).unwrap()[name].as_f64().unwrap()
    }
}

fn eval(program: &str) -> String {
    Folder::new().succeeds(&["eval", program])
}

/// What a program prints, without the brackets and the layout.
fn words(program: &str) -> String {
    eval(program).replace(['[', ']'], " ").split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn plain_values_are_pythons() {
    for (program, expected) in [
        ("-2**2", "-4"),
        ("2**-1", "0.5"),
        ("2**3**2", "512"),
        ("1 + 2*3 << 1 & 0xff | 0b1 ^ 0o7", "14"),
        ("-7 // 2, -7 % 2, 7 % -2", "(-4, 1, -1)"),
        ("-7.5 // 2, -7.5 % 2, 1 // 0.1, -0.0 % 3", "-4.0 0.5 9.0 0.0"),
        ("1_000 + .5e1 + 1. + 00", "1006.0"),
        ("0.1 + 0.2", "0.30000000000000004"),
        (
            "1e16, 1e15, 1e-4, 1e-5, -0.0, 1e999, nan",
            "1e+16 1000000000000000.0 0.0001 1e-05 -0.0 inf nan",
        ),
        ("2**100", "1267650600228229401496703205376"),
        ("2**53 + 1 > 2.0**53", "True"),
        ("True + True, True & False, ~5, not 0", "2 False -6 True"),
        ("1 < 2 < 3, 3 < 2 < 1/0, 0 or 5, 0 and 1/0, not 1 == 2", "True False 5 0 True"),
        ("round(2.5), round(2.675, 2), round(1250, -2), abs(-3), max(2, 3)", "2 2.67 1200 3 3"),
        ("a = b = 2; a += 1; a, b = b, a; (c, [d]) = 1, [4]; a, b, c, d", "(2, 3, 1, 4)"),
        ("import numpy as xp\n# a comment\n(xp.pi +  # another\n 1) * \\\n 2", "8.283185307179586"),
        ("'a\\x41' \"\\u00e9\" + r'\\n'", "aAé\\n"),
        ("(2,) * 2 + (1, 2, 3)[::-2]", "(2, 2, 3, 1)"),
        ("int(-2.7), float(3), len([1, 2])", "-2 3.0 2"),
    ] {
        assert_eq!(words(program), expected, "{program}");
    }
}

#[test]
fn arrays_are_numpys() {
    for (program, expected) in [
        ("-x", "-1 2 -3 -4 -5 6 shape (2, 3), int64"),
        ("x.T[::-1, 1]", "-6 5 4 shape (3,), int64"),
        ("x[..., None, 1:100]", "-2 3 5 -6 shape (2, 1, 2), int64"),
        ("x / 2", "0.5 -1.0 1.5 2.0 2.5 -3.0 shape (2, 3), float64"),
        ("x // 2, x % 3", "0 -1 1 2 2 -3 shape (2, 3), int64 1 1 0 1 2 0 shape (2, 3), int64"),
        ("x ** 2", "1 4 9 16 25 36 shape (2, 3), int64"),
        ("(x > 0) & (x < 4)", "True False True False False False shape (2, 3), bool"),
        ("x + [10, 20, 30]", "11 18 33 14 25 24 shape (2, 3), int64"),
        ("x.shape[0], x.ndim, x.size, len(x.T)", "(2, 2, 6, 3)"),
        (
            "x.astype('u1'), x.astype(float).dtype, x.astype(np.single).dtype",
            "1 254 3 4 5 250 shape (2, 3), uint8 float64 float32",
        ),
        (
            "f = np.float32(x); (f * 2.5).dtype, (f * sqrt(4)).dtype, (f * float(x.max())).dtype",
            "float32 float64 float32",
        ),
        (
            "x.sum(), x.mean(), np.prod(x, axis=0)",
            "5 0.8333333333333334 4 -10 -18 shape (3,), int64",
        ),
        ("x.sum(axis=(0, -1), keepdims=True, dtype=int8)", "5 shape (1, 1), int8"),
        ("x.var(0, ddof=1)", "4.5 24.5 40.5 shape (3,), float64"),
        ("x.max().sum(axis=-1)", "5"),
        ("ptp(x, 0)", "3 7 9 shape (3,), int64"),
        ("x.argmin()", "5"),
        ("nanmean(where(x > 0, x, np.nan), axis=1)", "2.0 4.5 shape (2,), float64"),
        ("x[x[:, 0].argmax()]", "4 5 -6 shape (3,), int64"),
        ("x.clip(0, 3)", "1 0 3 3 3 0 shape (2, 3), int64"),
        ("clip(x, None, 2)", "1 -2 2 2 2 -6 shape (2, 3), int64"),
        ("abs(x).clip(min=4)", "4 4 4 4 5 6 shape (2, 3), int64"),
        ("moveaxis(expand_dims(x, 0), 0, -1).shape", "(2, 3, 1)"),
        ("x[np.newaxis].transpose(2, 0, 1).squeeze()", "1 4 -2 5 3 -6 shape (3, 2), int64"),
        ("flip(x, 1)", "3 -2 1 -6 5 4 shape (2, 3), int64"),
        ("broadcast_to(x[0], (2, 3))", "1 -2 3 1 -2 3 shape (2, 3), int64"),
        ("full_like(x, 2.5)", "2 2 2 2 2 2 shape (2, 3), int64"),
        ("zeros_like(x, bool)", "False False False False False False shape (2, 3), bool"),
        ("arange(1, 2, 0.25)", "1.0 1.25 1.5 1.75 shape (4,), float64"),
        ("linspace(0, 1, 4, endpoint=False)", "0.0 0.25 0.5 0.75 shape (4,), float64"),
        ("eye(2, 3, 1, int)", "0 1 0 0 0 1 shape (2, 3), int64"),
        (
            "x = int8(x); x += ones(3, int64) * 126; x",
            "127 124 -127 -126 -125 120 shape (2, 3), int8",
        ),
        ("u, v = x; u * v", "4 -10 -18 shape (3,), int64"),
        ("float32(0.1), uint64(2**64 - 1)", "0.1 18446744073709551615"),
    ] {
        assert_eq!(words(&format!("{X}{program}")), expected, "{program}");
    }
}

#[test]
fn fills_weights_and_index_modes_take_what_numpy_takes() {
    let square = "x = array([[1, 2], [3, 4]]).weighted([1, 10]); ";
    for (program, expected) in [
        ("pad(array([2j]), 1, constant_values=3j).imag", "3.0 2.0 3.0"),
        ("pad(array([2j]), 1, constant_values=(1, 4j)).imag", "0.0 2.0 4.0"),
        ("take(arange(5), array([7, 1], dtype='u8'), mode='wrap')", "2 1"),
        ("take(arange(5), array([7, 1], dtype='u8'), mode='clip')", "4 1"),
        ("average([[1, 2, 3], [4, 5, 6]], (1, 0), [[0, 1], [0, 0], [1, 0]])[None]", "3.5"),
        (&format!("{square}x.sum(0)"), "31 42"),
        (&format!("{square}x.sum_of_weights(0)"), "11.0 11.0"),
    ] {
        assert!(words(program).starts_with(&format!("{expected} shape")), "{program}");
    }
    let short = Folder::new().fails(1, &["eval", "searchsorted(arange(5), 2, sorter=[0, 1])"]);
    assert!(short.contains("one index for each element"), "{short}");
}

#[test]
fn reductions_take_xarrays_skipna() {
    for (call, expected) in [
        ("sum(skipna=True)", "8.0"),
        ("sum(dtype='i4', skipna=True)", "8"),
        ("prod(skipna=True)", "12.0"),
        ("mean('time', skipna=True)", "4.0"),
        ("mean('time', skipna=False)", "nan"),
        ("mean('time', skipna=None)", "nan"),
        ("var(ddof=1, skipna=True)", "8.0"),
        ("std(skipna=True)", "2.0"),
        ("min(skipna=True)", "2.0"),
        ("argmax(skipna=True)", "2"),
        ("median(skipna=True)", "4.0"),
        ("quantile(0.25, skipna=True)", "3.0"),
        ("cumsum('time', skipna=True)[2]", "8.0"),
    ] {
        assert_eq!(
            words(&format!("array([2, nan, 6]).with_dims('time').{call}")),
            expected,
            "{call}"
        );
    }
}

#[test]
fn stats_replace_no_other_file_unasked() {
    let (folder, arguments) = (Folder::new(), ["eval", "1", "--stats", "data.csv"]);
    let path = folder.0.path().join("data.csv");
    fs::write(&path, "a\n1\n").unwrap();
    assert!(folder.fails(1, &arguments).contains("--overwrite"));
    assert_eq!(fs::read_to_string(&path).unwrap(), "a\n1\n");
    folder.succeeds(&[&arguments[..], &["--overwrite"]].concat());
    folder.succeeds(&arguments);
}

#[test]
fn errors_give_their_place_and_cause() {
    let nested = format!("{}1{}", "(".repeat(5000), ")".repeat(5000));
    let doubled = format!("a = 1; {}a", "a = a, a; ".repeat(60));
    for (program, expected) in [
        ("", "line 1, column 1: the program must end with an expression"),
        ("y = 1\n2 * (y +\n", "line 2, column 5: `(` is never closed"),
        ("'é' + 007", "line 1, column 7: an integer may not start with 0"),
        ("1__0", "`1__0` is not a number"),
        ("1 if 2 else 3", "use where"),
        ("1 / 0", "line 1, column 3: division by zero"),
        ("2**200", "does not fit in 128 bits"),
        ("ones(3) + ones(4)", "line 1, column 9: add: shapes (3,) and (4,) do not broadcast"),
        ("np.sqtr(2)", "column 4: `np` has no attribute `sqtr` here; did you mean `sqrt`?"),
        ("total = 1; totl", "`totl` is not a known name; did you mean `total`?"),
        ("ones(3).sum(axs=0)", "column 13: `sum` has no argument `axs`; did you mean `axis`?"),
        ("ones(3).sum(0, axis=0)", "is given `axis` twice"),
        ("ones(3).sum(axis=0.5)", "column 13: `axis` of `sum`: expected an integer"),
        ("sin(1, 2)", "`sin` takes at most 1"),
        ("ones(3, 'flaot32')", "did you mean `float32`?"),
        ("ones(3).rechunk((1, -1))", "chunks (1, -1) need"),
        ("array([[1], [2, 3]])", "differ in length"),
        ("array([300], uint8)", "300 is out of range for uint8"),
        ("0 < ones(3) < 2", "`&`"),
        ("ones(3) and 1", "`&`"),
        ("not ones(3)", "`&`"),
        ("x = ones(3); x[ones(2) > 0]", "a mask of shape (2,) does not fit"),
        ("x = ones((3, 3)); x[0][1] = 2; x", "only a named array can be assigned to"),
        ("x = arange(3); x /= 2; x", "cannot store float64 (3,) in int64 (3,)"),
        ("x = ones(3); y = x[1:]; x += 1; y", "`y` shares memory"),
        ("open('absent.npy')", "line 1, column 1: open: absent.npy"),
        ("y = full(2, 2**62)\ny.sum()", "line 2, column 1: sum: "),
        (&nested, "nest at most 200 deep"),
        (&"-".repeat(5000), "nest at most 200 deep"),
        (&doubled, "holds at most"),
    ] {
        let message = Folder::new().fails(1, &["eval", program]);
        assert!(message.contains(expected), "{expected}: {message}");
        assert!(message.lines().count() == 1 && !message.contains(".rs"), "{message}");
    }
}

#[test]
fn bad_usage_has_status_2() {
    for (arguments, expected) in [
        (&["eval"][..], "PROGRAM"),
        (&["eval", "1", "a.npy"], "x=data.zarr"),
        (&["eval", "1", "--memory", "lots"], "not a size"),
        (&["eval", "1", "--threads", "0"], "--threads"),
        (&["eval", "1", "--codec", "lz5"], "blosc-lz4"),
        (&["eval", "x", "x=a.npy", "x=b.npy"], "two inputs"),
        (&["eval", "1, 2", "-o", "a.npy", "-o", "./a.npy"], "two outputs"),
    ] {
        let message = Folder::new().fails(2, arguments);
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_large_array_prints_and_computes_only_its_corners() {
    let expected = "\
[[0 1 2 ... 7 8 9]
 [3 4 5 ... 0 1 2]
 [6 7 8 ... 3 4 5]
 ...
 [1 2 3 ... 8 9 0]
 [4 5 6 ... 1 2 3]
 [7 8 9 ... 4 5 6]]
shape (10000000, 10000000), int64
";
    assert_eq!(eval("i = arange(10**7); (3 * i[:, None] + i) % 10"), expected);
    assert!(eval("ones((2,) * 40)").lines().count() < 100);
    assert_eq!(eval("zeros((0, 3))"), "[]\nshape (0, 3), float64\n");
}

#[test]
fn only_unseeded_random_arrays_differ() {
    assert_eq!(words("(random(9) == random(9)).any()"), "False");
    assert_eq!(words("(random(9, seed=1) == np.random.random(9, seed=1)).all()"), "True");
    assert_eq!(words("i = integers(3, 6, 999, seed=1); i.min(), i.max()"), "3 5");
    assert_eq!(
        words("n = normal(5, 2, 10**5, seed=1); n.mean().round(), n.std().round()"),
        "5.0 2.0"
    );
}

#[cfg(feature = "zarr")]
#[test]
fn a_tuple_takes_one_output_each() {
    let folder = Folder::new();
    let program = format!("{X}x.rechunk((1, -1)), x.sum()");
    let save = ["eval", &program, "-o", "a.zarr", "-o", "b.npy", "--codec", "zstd"];
    assert!(folder.fails(1, &save[..4]).contains("one -o"));
    assert!(!folder.succeeds(&[&save[..], &["--explain"]].concat()).is_empty());
    assert_eq!(folder.files(), 0);

    assert_eq!(folder.succeeds(&save), "");
    let listing = folder.succeeds(&["info", "a.zarr"]);
    assert!(listing.contains("(1, 3)") && listing.contains("zstd"), "{listing}");
    let negate = ["eval", "-b", "b=b.npy", "-o", "b.npy"];
    assert!(folder.fails(1, &negate).contains("b.npy"));
    folder.succeeds(&[&negate[..], &["--overwrite"]].concat());
    assert_eq!(folder.succeeds(&["eval", "a[1, 2] * b", "a=a.zarr", "b=b.npy"]), "30\n");
}

#[cfg(feature = "zarr")]
#[test]
fn stats_cover_the_last_expression() {
    let (folder, input) = (Folder::new(), format!("t={ZARR}"));
    let run = |program, option| {
        folder.succeeds(&["eval", program, &input, "--stats", "stats.json", option])
    };
    assert_eq!(run("nanmax(t)", "--threads=2"), "302.375\n");
    assert_eq!(folder.stat("chunks_read"), 4.0);
    assert!(folder.stat("seconds") > 0.0 && folder.stat("bytes_read") > 0.0);
    assert_eq!(run("t = t.persist(); nanmax(t)", "--memory=64MiB"), "302.375\n");
    assert_eq!(folder.stat("chunks_read"), 0.0);
    run("nanmax(t.persist())", "--explain");
    assert_eq!(folder.stat("chunks_read"), 0.0);
}

#[cfg(feature = "hdf5")]
#[test]
fn a_dataset_opens_by_name_and_is_listed() {
    let (folder, named) = (Folder::new(), format!("{PACKED}::temperature"));
    let program = format!("t[3, 4, 5], open({PACKED:?}, dataset='temperature', raw=True)[3, 4, 5]");
    assert_eq!(folder.succeeds(&["eval", &program, &format!("t={named}")]), "279.625\n-3\n");
    let expected = "\
name         shape         dtype  dimensions      chunks        codecs         stored
temperature  (24, 18, 36)  int16  time, lat, lon  (10, 18, 20)  shuffle, gzip  4.3 KiB
";
    assert_eq!(folder.succeeds(&["info", &named]), expected);
    assert!(folder.succeeds(&["info", PACKED]).contains("lat_bounds"));
}

#[cfg(all(unix, feature = "zarr"))]
#[test]
fn info_escapes_control_characters() {
    let folder = Folder::new();
    fs::write(folder.0.path().join("zarr.json"), r#"{"zarr_format":3,"node_type":"group"}"#)
        .unwrap();
    folder.succeeds(&["eval", "ones(3)", "-o", "a\x1b[2J.zarr"]);
    assert!(folder.succeeds(&["info", "."]).contains(r"a\u{1b}[2J.zarr"));
}

#[test]
fn labels_have_xarrays_spellings() {
    let labelled = r#"x = x.with_dims("t", "lat").assign_coords(t=["a", "b"], lat=[30, 20, 10]); "#;
    for (program, expected) in [
        (r#"x.sel(t="b", lat=slice(20, 10))"#, "5 -6"),
        (r#"x.sel(lat=12, method="nearest").sum("t")"#, "-3"),
        (r#"x.isel(lat=slice(2)).max(dim=["t", "lat"])"#, "5"),
        (r#"(x - x.min(axis="lat")).sum()"#, "29"),
        (r#"concatenate([x, x], "lat").lat.sum()"#, "120"),
        (r#"stack([x, -x], axis=1)[1, :, 0]"#, "4 -4"),
    ] {
        let printed = words(&format!("{X}{labelled}{program}"));
        assert!(printed.split(" shape").next() == Some(expected), "{program}: {printed}");
    }
}

#[cfg(all(feature = "zarr", feature = "hdf5"))]
#[test]
fn convert_keeps_every_array_as_it_is_stored() {
    let folder = Folder::new();
    folder.succeeds(&["convert", PACKED, "a.zarr", "--zarr-format", "2"]);
    let columns = |path| {
        let listing = folder.succeeds(&["info", path]);
        let cells = |line: &str| {
            Vec::from_iter(line.split("  ").map(str::trim).filter(|it| !it.is_empty()))[..3]
                .join(" ")
        };
        Vec::from_iter(listing.lines().map(cells))
    };
    assert_eq!(columns("a.zarr"), columns(PACKED));
    let program = "allclose(a, b, equal_nan=True)";
    assert_eq!(folder.succeeds(&["eval", program, "a=a.zarr", &format!("b={PACKED}")]), "True\n");
    assert!(
        folder
            .fails(1, &["convert", PACKED, "b.zarr", "--chunks", "1,1,1,1,1"])
            .contains("no array")
    );
}

#[cfg(feature = "zarr")]
#[test]
fn outputs_in_one_file_grow_together() {
    let folder = Folder::new();
    for (step, option) in [(0, "--zarr-format=3"), (1, "--append=t"), (2, "--append=0")] {
        let program =
            format!("x = array([{step}]).with_dims('t').assign_coords(t=[{step}]); x, x * 10");
        folder.succeeds(&["eval", &program, "-o", "x.zarr::a", "-o", "x.zarr::b", option]);
    }
    assert_eq!(
        folder.succeeds(&["eval", "(a + b).sel(t=2)", "a=x.zarr::a", "b=x.zarr::b"]),
        "22\n"
    );
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Folder::new().command(&["eval", "ones(3)"]).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr.len()), (Some(0), 0));
}

#[cfg(all(unix, feature = "zarr"))]
#[test]
fn a_signal_stops_a_write_and_leaves_no_files() {
    for signal in [libc::SIGINT, libc::SIGTERM] {
        let folder = Folder::new();
        let hours_of_work = ["eval", "random((10**6, 10**6)) > 2", "-o", "out.zarr"];
        let mut child = folder.command(&hours_of_work).spawn().unwrap();
        while folder.files() == 0 {
            assert_eq!(child.try_wait().unwrap(), None);
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        // SAFETY: the child has not been waited for, so the process with its id is still the child.
        assert_eq!(unsafe { libc::kill(child.id().cast_signed(), signal) }, 0);
        assert_eq!(child.wait().unwrap().code(), Some(130));
        assert_eq!(folder.files(), 0);
    }
}
