//! Damaged files of arrays, which are listed, read, copied and written into.

use std::fs;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use tiff::encoder::colortype::Gray16;
use tiff::encoder::{Compression, DeflateLevel, Predictor, TiffEncoder};
use tiff::tags::Tag;

use super::mutation::{mutated, mutated_text};
use super::samples;
use super::trial::{Case, Trial, remove};

const NPY_HEADERS: [&str; 3] = [
    "{'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }",
    "{'descr': '>i2', 'fortran_order': True, 'shape': (0, 2L, 5), }",
    "{'descr': [('a', '<f8', (2,)), ('b', '|S3')], 'fortran_order': False, 'shape': (), }",
];
const NPY_WORDS: &str = "( ) [ ] { } , : ' \" 1, 0, True b1 f2 c16 u8 U3 O M8[s] shape descr";

const ZARR_WORDS: &str = "[ ] { } , \" null true [] {} 0, 1, bytes transpose sharding_indexed crc32c \
    blosc zstd gzip zlib bz2 lz4 shuffle delta astype fixedscaleoffset fletcher32 big start end C F \
    group array v2 string bool float16 complex128 int8 uint64 f2 c16 b1 U0 S0 U9 O M8[s] m8[0D] NaN \
    _FillValue missing_value scale_factor add_offset coordinates bounds grid_mapping units time x";

const TIFF_DESCRIPTIONS: [&str; 4] = [
    "",
    r#"{"shape": [2, 2, 5, 3], "axes": "TZYX", "truncated": true}"#,
    "ImageJ=1.11a\nimages=4\nchannels=2\nslices=2\nframes=1\nhyperstack=true\n",
    r#"<OME><Image><Pixels DimensionOrder="XYZCT" SizeZ="2" SizeC="2" SizeT="1">
       <TiffData IFD="0" PlaneCount="2"/><TiffData FirstC="1" FirstZ="0" IFD="2" PlaneCount="2">
       <UUID FileName="a"/></TiffData></Pixels></Image></OME>"#,
];
const TIFF_WORDS: &str = "< > \" = , 1, 0, XYCCC XYéZ XYTCZ <Pixels> <TiffData> IFD frames images";

/// Does with the arrays at `path` what users do.
fn exercise(trial: &mut Trial, path: &str) {
    trial.begin(&format!("list {path}"));
    let entries = ndtile::list_arrays(path).unwrap_or_default();
    for at in trial.draw.order(entries.len()).into_iter().take(6) {
        let member = match &*entries[at].name {
            "" => path.into(),
            name => format!("{path}::{name}"),
        };
        let input = format!("x={member}");
        if trial.eval(&["x, x.sum()", &input]) && trial.draw.one_in(12) {
            let copy = trial.draw.pick(&["copy.zarr", "copy.nc", "copy.npy"]);
            let ways: [&[&str]; 4] = [
                &["x.to_dataframe()", &input],
                &["x", &input, "-o", copy],
                &["x", &input, "-o", &member, "--append", "0"],
                &["x[:1]", &input, "-o", &member, "--region", "0,0"],
            ];
            let way = trial.draw.pick(&ways);
            trial.eval(way);
            remove(copy);
        }
    }
    trial.begin(&format!("open the group {path}"));
    drop(ndtile::Dataset::open(path));
}

fn damaging(samples: Vec<(&'static str, Vec<u8>)>) -> Case {
    Box::new(move |trial| {
        let (extension, sound) = &samples[trial.draw.below(samples.len())];
        let path = format!("damaged.{extension}");
        remove(&path);
        samples::write(&path, mutated(&mut trial.draw, sound, ""));
        exercise(trial, &path);
    })
}

pub fn npy(_: &Trial) -> Case {
    damaging(samples::with(&["npy", "npz"]))
}

pub fn npy_header(trial: &mut Trial) {
    let sound = trial.draw.pick(&NPY_HEADERS);
    let header = mutated(&mut trial.draw, sound.as_bytes(), NPY_WORDS);
    let len = (header.len() as u32).to_le_bytes();
    samples::write("damaged.npy", [b"\x93NUMPY\x02\0", &len[..], &header, &[1; 256]].concat());
    exercise(trial, "damaged.npy");
}

pub fn classic(_: &Trial) -> Case {
    damaging(samples::with(&["nc"]).into_iter().filter(|it| it.1.starts_with(b"CDF")).collect())
}

pub fn hdf5(_: &Trial) -> Case {
    let samples = samples::with(&["nc", "h5", "hdf5"]).into_iter();
    damaging(samples.filter(|it| !it.1.starts_with(b"CDF")).collect())
}

pub fn tiff(_: &Trial) -> Case {
    let deflate = Compression::Deflate(DeflateLevel::Fast);
    let codecs = [Compression::Uncompressed, Compression::Lzw, Compression::Packbits, deflate];
    let mut sound = samples::with(&["tif"]);
    sound.extend(TIFF_DESCRIPTIONS.iter().zip(codecs).map(|(text, it)| ("tif", pages(text, it))));
    let damage = damaging(sound);
    Box::new(move |trial| {
        if !trial.draw.one_in(3) {
            return damage(trial);
        }
        let sound = trial.draw.pick(&TIFF_DESCRIPTIONS[1..]);
        let description = mutated_text(&mut trial.draw, sound, TIFF_WORDS);
        samples::write("damaged.tif", pages(&description, Compression::Uncompressed));
        exercise(trial, "damaged.tif");
    })
}

/// A TIFF file of four pages.
fn pages(description: &str, compression: Compression) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    let predictor =
        if compression == Compression::Lzw { Predictor::Horizontal } else { Predictor::None };
    let file = TiffEncoder::new(&mut bytes).unwrap();
    let mut file = file.with_compression(compression).with_predictor(predictor);
    for text in [description, "", "", ""] {
        let mut image = file.new_image::<Gray16>(3, 5).unwrap();
        image.encoder().write_tag(Tag::ImageDescription, text.as_bytes()).unwrap();
        image.rows_per_strip(2).unwrap();
        image.write_data(&[7; 15]).unwrap();
    }
    bytes.into_inner()
}

pub fn zarr(trial: &Trial) -> Case {
    let packed = fs::read(format!("{}/stores.json", samples::DATA)).unwrap();
    let packed: serde_json::Value = serde_json::from_slice(&packed).unwrap();
    for (key, content) in packed.as_object().unwrap() {
        let from_hex = |hex: &str| {
            let byte = |at: usize| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
            (0..hex.len()).step_by(2).map(byte).collect()
        };
        samples::write(key, content.as_str().map_or(content.to_string().into_bytes(), from_hex));
    }
    samples::write_inputs();
    for version in ["2", "3"] {
        let path = format!("labelled{version}.zarr");
        assert!(trial.eval(&["x[:3, :2, :2]", "x=t.nc", "-o", &path, "--zarr-format", version]));
    }
    let is_document = |path: &Path| {
        let name = path.file_name().unwrap().to_string_lossy();
        name == "zarr.json" || name.starts_with(".z")
    };
    let paths = samples::paths();
    let store = |folder: &Path| -> Vec<(PathBuf, Vec<u8>)> {
        let inside = paths.iter().filter_map(|it| Some((it.strip_prefix(folder).ok()?, it)));
        inside.map(|(key, path)| (key.into(), fs::read(path).unwrap())).collect()
    };
    let mut folders =
        Vec::from_iter(paths.iter().filter(|it| is_document(it)).flat_map(|it| it.parent()));
    folders.dedup();
    let stores = Vec::from_iter(folders.into_iter().map(store).filter(|it| it.len() <= 24));
    Box::new(move |trial| {
        let (draw, root) = (&mut trial.draw, Path::new("damaged.zarr"));
        let store = &stores[draw.below(stores.len())];
        let is_for_document = !draw.one_in(4);
        let suits = |&at: &usize| is_document(&store[at].0) == is_for_document;
        let damaged = draw.order(store.len()).into_iter().find(suits).unwrap_or(0);
        remove(root);
        for (at, (key, sound)) in store.iter().enumerate() {
            let bytes = if at == damaged { &mutated(draw, sound, ZARR_WORDS) } else { sound };
            samples::write(root.join(key), bytes);
        }
        exercise(trial, "damaged.zarr");
    })
}
