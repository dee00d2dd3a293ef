//! Damaged files of tables.

use std::fs::File;
use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{ArrayRef, Int32Array, ListArray, RecordBatch, StructArray};
use arrow_ipc::writer::{FileWriter, StreamWriter};
use arrow_schema::DataType;
use parquet::arrow::ArrowWriter;
use parquet::file::properties::{WriterProperties, WriterVersion};

use super::mutation::mutated;
use super::samples;
use super::trial::{Case, Trial};

const CSVS: [&str; 4] = [
    "sep=;\r\nk;i;d\r\na;1.234,5;31.01.2024\r\nb;2,5;01.02.2024 1:02 PM\r\n",
    "A title\n\nk\ti\td\n\"a\nb\"\t1,234.5\t1/31/2024\nb\t2\t31 Jan 2024\nTotal\t1,236.5\t\n",
    "\u{feff}k|i|\r# note\ra| 1|\r\rb| NA|\r",
    "k\n1\n\n2.5\n",
];
const CSV_WORDS: &str =
    ", ; \t | \" \"\" \n \r \r\n \n\n ␣ # . - + e Z : sep= NA Total true January";
const CSV_OPTIONS: [&str; 12] = [
    "header=None",
    "header=1",
    "sep=' '",
    "sep=';', decimal=','",
    "thousands=','",
    "skiprows=2, names=['k', 'i']",
    "comment='#'",
    "quoting=3",
    "encoding='utf-16'",
    "encoding='shift_jis', dtype=str",
    "dtype={'i': 'int8'}, na_values=['1', '-999']",
    "dayfirst=True, date_format='%d.%m.%Y'",
];

const JSON_LINES: &str = r#"{"k": "a\n\u00e9\ud83d\udca5", "i": 1, "f": -1.5e3, "b": true, "n": null}
{"i": 9223372036854775807, "k": "", "o": {"a": [1, "]"]}, "f": NaN}
{"k": "b", "k": "c", "\u0069": 0.5}
"#;
const JSON_WORDS: &str = "{ } [ ] , : \" \\ \\u \\ud800 \\udc00 \n \r ␣ null true - e . {}";

/// What is past the sample that types come from.
const LONG_BYTES: usize = 150_000;

fn damaging(samples: Vec<(&'static str, Vec<u8>)>, words: &'static str) -> Case {
    Box::new(move |trial| {
        let draw = &mut trial.draw;
        let (extension, sound) = &samples[draw.below(samples.len())];
        let mut bytes = mutated(draw, sound, words);
        if str::from_utf8(sound).is_ok() && draw.one_in(30) {
            let [head, rest] = [sound, &bytes]
                .map(|it| it.iter().position(|&byte| byte == b'\n').map_or(0, |at| at + 1));
            let rows = sound[head..].repeat(LONG_BYTES / sound.len());
            bytes = [&sound[..], &rows, &bytes[rest..]].concat();
        }
        let path = format!("damaged.{extension}");
        samples::write(&path, bytes);
        let table = match *extension {
            "csv" if draw.one_in(3) => format!("read_csv('{path}', {})", draw.pick(&CSV_OPTIONS)),
            _ => format!("open('{path}')"),
        };
        let query =
            draw.pick(&["x.tail(9)", "x.tail(9)", "x", "len(x)", "x[x.i > 3]", "x.count()"]);
        trial.eval(&[&format!("x = {table}; {query}")]);
    })
}

/// Saves the sample table with ndtile's own writers.
fn save(trial: &Trial, outputs: &[(&str, &str)]) {
    samples::write("t.csv", samples::CSV);
    for (path, codec) in outputs {
        assert!(trial.eval(&["x", "x=t.csv", "-o", path, "--codec", codec]), "{path}");
    }
}

pub fn csv(trial: &Trial) -> Case {
    save(trial, &[("t.csv.gz", "gzip"), ("t.csv.zst", "zstd")]);
    let mut sound = samples::with(&["csv", "tsv"]);
    sound.extend(CSVS.map(|text| ("csv", text.into())));
    sound.extend(["csv.gz", "csv.zst"].map(|it| (it, std::fs::read(format!("t.{it}")).unwrap())));
    sound.push(("csv", CSVS[2].encode_utf16().flat_map(u16::to_le_bytes).collect()));
    damaging(sound, CSV_WORDS)
}

pub fn json_lines(_: &Trial) -> Case {
    samples::write("t.jsonl", JSON_LINES);
    damaging(samples::with(&["jsonl", "ndjson"]), JSON_WORDS)
}

/// The types that a CSV file cannot give.
fn varied() -> RecordBatch {
    let numbers = || (0..20).map(|i| (i % 7 != 3).then_some(i % 5));
    let integers: ArrayRef = Arc::new(Int32Array::from_iter(numbers()));
    let cast = |to| arrow_cast::cast(&integers, &to).unwrap();
    let lists =
        ListArray::from_iter_primitive::<Int32Type, _, _>(numbers().map(|it| Some([it, it])));
    RecordBatch::try_from_iter([
        ("i", integers.clone()),
        ("k", cast(DataType::Dictionary(DataType::Int8.into(), DataType::Utf8.into()))),
        ("v", cast(DataType::Utf8View)),
        ("m", cast(DataType::Decimal128(20, 2))),
        ("l", Arc::new(lists)),
        ("s", Arc::new(StructArray::try_from(vec![("b", cast(DataType::Boolean))]).unwrap())),
    ])
    .unwrap()
}

pub fn parquet(trial: &Trial) -> Case {
    save(trial, &[("plain.parquet", "none"), ("zstd.parquet", "zstd")]);
    for version in [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0] {
        let file = File::create(format!("{}.parquet", version.as_num())).unwrap();
        let properties = WriterProperties::builder()
            .set_writer_version(version)
            .set_dictionary_enabled(version == WriterVersion::PARQUET_1_0)
            .set_write_batch_size(10)
            .set_data_page_row_count_limit(10);
        let mut writer =
            ArrowWriter::try_new(file, varied().schema(), Some(properties.build())).unwrap();
        writer.write(&varied()).and_then(|()| writer.close()).unwrap();
    }
    damaging(samples::with(&["parquet"]), "")
}

pub fn ipc(trial: &Trial) -> Case {
    save(trial, &[("plain.arrow", "none"), ("zstd.arrow", "zstd")]);
    let (batch, create) = (varied(), |path| File::create(path).unwrap());
    let mut file = FileWriter::try_new(create("file.arrow"), &batch.schema()).unwrap();
    file.write(&batch).and_then(|()| file.finish()).unwrap();
    let mut stream = StreamWriter::try_new(create("stream.arrow"), &batch.schema()).unwrap();
    stream.write(&batch).and_then(|()| stream.finish()).unwrap();
    damaging(samples::with(&["arrow"]), "")
}
