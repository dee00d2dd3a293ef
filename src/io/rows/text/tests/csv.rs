//! Rows, fields and files of CSV.

use std::io::{Cursor, Write};

use super::*;
use crate::DType;

fn read(text: impl AsRef<[u8]>) -> String {
    outline(open_csv(text, &CsvOptions::new()))
}

fn read_with(text: impl AsRef<[u8]>, options: CsvOptions) -> String {
    outline(open_csv(text, &options))
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        writer.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        writer.write_all(bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

/// More than a sample of rows of two columns.
fn filler() -> String {
    format!("k,v\n{}", format!("1,{}\n", "x".repeat(997)).repeat(140))
}

#[test]
fn a_quoted_newline_is_one_row_at_every_block_size() {
    let text = "k,v\n1,\"a\n2,b\n3,c\"\n4,d";
    for (block, part) in (1..24).flat_map(|block| (1..40).map(move |part| (block, part))) {
        let rows = open_csv(text, &CsvOptions::new()).unwrap().rows(sizes(block, part)).unwrap();
        assert_eq!(rows, [["1", "a\n2,b\n3,c"], ["4", "d"]]);
    }
}

#[test]
fn a_late_quoted_newline_is_one_row_wherever_a_part_ends() {
    let text = format!("{}1,\"a\n2,b\nc,3\"\n4,d", filler());
    for part in 3..12 {
        for is_settled in [false, true] {
            let opened = open_csv(&text, &CsvOptions::new()).unwrap();
            if is_settled {
                opened.settle(usual());
            }
            let sizes = sizes(4 << 10, part);
            let rows = if is_settled { opened.scan(sizes) } else { opened.rows(sizes) }.unwrap();
            assert_eq!(rows[140..], [["1", "a\n2,b\nc,3"], ["4", "d"]]);
            assert_eq!(opened.types(), "k:int64 v:str");
        }
    }
}

/// Reads rows of three fields a character at a time.
fn reference(text: &str) -> Option<Vec<Vec<String>>> {
    let (mut rows, mut row, mut chars) = (Vec::new(), Vec::new(), text.chars().peekable());
    loop {
        let (mut field, is_quoted) = (String::new(), chars.next_if_eq(&'"').is_some());
        if is_quoted {
            loop {
                match chars.next()? {
                    '"' if chars.next_if_eq(&'"').is_none() => break,
                    other => field.push(other),
                }
            }
            while chars.next_if_eq(&' ').is_some() {}
        } else {
            field.extend(std::iter::from_fn(|| chars.next_if(|it| !",\r\n".contains(*it))));
        }
        let is_blank = !is_quoted && row.is_empty() && field.trim().is_empty();
        row.push(if field.is_empty() && !is_quoted { NULL.into() } else { field });
        match chars.next() {
            Some(',') => {}
            None | Some('\r' | '\n') if is_blank => row.clear(),
            None | Some('\r' | '\n') if row.len() == 3 => rows.push(std::mem::take(&mut row)),
            _ => return None,
        }
        if row.is_empty() && chars.peek().is_none() {
            return Some(rows);
        }
    }
}

#[test]
fn random_text_reads_as_a_plain_parser_reads_it() {
    let options =
        CsvOptions::new().separator(',').header(true).default_dtype(arrow_schema::DataType::Utf8);
    let mut random = Random(7);
    for case in 0..1500 {
        let mut body = String::new();
        for field in 0..3 * random.below(20) {
            body += &match random.below(3) {
                0 => {
                    format!("\"{}\"", random.text(&["ab", "\"\"", ",", "\n", "\r\n", "é", " "], 30))
                }
                1 if case % 2 == 0 => format!("5{}", random.text(&["\"", "x", " "], 4)),
                _ => random.text(&["a", "é", "0123456789"], 3),
            };
            body += if field % 3 < 2 { "," } else { ["\n", "\r\n", "\r", "\n\n"][random.below(4)] };
        }
        if case % 5 == 0 {
            let at = body.floor_char_boundary(random.below(body.len() + 1));
            body.insert(at, ['"', ',', '\n'][random.below(3)]);
        }
        let text = format!("a,b,c\n{body}");
        let bytes = if case % 7 == 0 { gzip(text.as_bytes()) } else { text.into_bytes() };
        let sizes = sizes([1 + random.below(200), 64 << 10][case % 3 / 2], 1 + random.below(400));
        let rows = open_csv(bytes, &options).and_then(|opened| opened.rows(sizes));
        assert_eq!(rows.clone().ok(), reference(&body), "{body:?} {sizes:?} {rows:?}");
    }
}

#[test]
fn late_values_widen_their_column() {
    for (late, dtype) in [
        ("1.5", "float64"),
        ("007", "str"),
        ("94103-2585", "str"),
        ("14857091259186476033", "uint64"),
    ] {
        for is_settled in [false, true] {
            let opened = open_csv(format!("{}{late},y\n", filler()), &CsvOptions::new()).unwrap();
            assert_eq!(opened.types(), "k:int64 v:str");
            if is_settled {
                opened.settle(usual());
            }
            let rows = if is_settled { opened.scan(usual()) } else { opened.rows(usual()) };
            assert_eq!(rows.unwrap()[140], [late, "y"]);
            assert_eq!(opened.types(), format!("k:{dtype} v:str"));
        }
    }
}

#[test]
fn errors_name_the_line_and_the_cause() {
    let late = |row: &[u8]| [filler().as_bytes(), row].concat();
    for (row, cause) in [
        (&b"1,2,3\n"[..], "expected 2 fields but found 3"),
        (b"1\n2,3\n", "expected 2 fields but found 1"),
        (b"1,\"a\n2,b\n", "never closed"),
        (b"1,\"a\n2,\"b\"\n", "not closed"),
        (b"1,caf\xE9\n", "`encoding`"),
    ] {
        assert_mentions(&read(late(row)), &["line 142: ", cause]);
        assert_mentions(&read(gzip(&late(row))), &["line 142: ", cause]);
    }
    let fixed = |dtype| CsvOptions::new().dtype("k", dtype);
    assert_mentions(
        &read_with(late(b"1.5,y"), fixed(DType::I64)),
        &["line 142", "\"k\"", "\"1.5\"", "int64"],
    );
    assert_mentions(&read_with("k\r\n1\r\n300", fixed(DType::U8)), &["line 3", "\"300\"", "uint8"]);
    assert_mentions(&read_with("j\n1", fixed(DType::U8)), &["no column \"k\""]);
    assert_mentions(&read(format!("k,v\n1,{}", "x".repeat(600_000))), &["line 2", "longer than"]);
}

#[test]
fn containers_and_encodings_read_like_the_plain_file() {
    let text = format!("{}2,é\n", filler());
    let (front, back) = text.as_bytes().split_at(70_001);
    let utf16 = Vec::from_iter(format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes));
    let expected = read(&text);
    assert!(expected.ends_with("2|é"));
    for bytes in [
        [gzip(front), gzip(back)].concat(),
        zstd::encode_all(text.as_bytes(), 1).unwrap(),
        zip(&[("readme.htm", b"<p>"), ("t.csv", text.as_bytes())]),
        format!("\u{FEFF}{text}").into_bytes(),
        gzip(&utf16),
        utf16,
    ] {
        assert!(read(bytes) == expected);
    }
    assert_eq!(read_with(b"a\ncaf\xE9", CsvOptions::new().encoding("latin-1")), "a:str = café");
    let cut = gzip(text.as_bytes());
    assert_mentions(&read(&cut[..cut.len() - 9]), &["truncated"]);
    let two = zip(&[("a.txt", b"a\n1"), ("b.txt", b"b\n2")]);
    assert_mentions(&read(&two), &["a.txt", "b.txt", "::"]);
    let member = |file| crate::io::rows::csv::open(file, Some("b.txt"), &CsvOptions::new());
    assert_eq!(outline(open(&two, member)), "b:int64 = 2");
}

#[test]
fn files_as_people_save_them_read_like_the_clean_one() {
    let (clean, new) = ("a:int64 b:float64 c:str = 1|2.5|x / 3|1234.0|y", CsvOptions::new);
    for text in [
        "a,b,c\n1,2.5,x\n3,1234,y",
        "a\tb\tc\r\n1\t2.5\tx\r\n\r\n3\t1234\ty\r\n  \r\n",
        "a|b|c|\r1|2.5|x|\r3|1234|y|\r",
        "a,b,c\n1,2.5,x,\n3,1234,y,\n",
        "a;b;c\n1;2,5;x\n3;1234;y\n",
        "a;b;c\n1;2,5;x\n3;1.234,0;y\n",
        "a,b,c\n1,2.5,x\n3,\"1,234.0\",y\n",
        "sep=:\na:b:c\n1:2.5:x\n3:1234:y\n",
        "Sales\n\na,b,c\n1,2.5,x\n3,1234,y\n",
        "Sales,,\n,,\na,b,c\n1,2.5,x\n3,1234,y\n",
        "a, b, c\n1, 2.5, \"x\"\n3, 1234, y\n",
        "a, b, c\n1,\"2.5\", x\n3, 1234, y\n",
        "a ,b ,c \n 1 , 2.5,x\n\"3\",\"1234\" ,\"y\"\n",
    ] {
        assert_eq!(read(text), clean, "{text:?}");
    }
    for (text, options) in [
        ("1|2.5|x|\n3|1234|y|\n", new().names(["a", "b", "c"])),
        ("p,q,r\n1,2.5,x\n3,1234,y\n", new().names(["a", "b", "c"]).header(true)),
        ("\"Sales\nby,day\na,b,c\n1,2.5,x\n3,1234,y\n", new().skip_rows(2)),
        ("#,\"\na,b,c\n1,2.5,x\n#a,\"b\n3,1234,y\n", new().comment('#')),
        ("a,b,c # d,e\n1,2.5,x#,\"\n  # f\n3,1234,\"y\" # \"g\"", new().comment('#')),
        ("a;b;c\n1;2,5;x\n3;1.234;y\n", new().thousands('.')),
        ("a,b,c\n1,'2,5','x'\n3,1 234,y\n", new().quote('\'').decimal(',').thousands(' ')),
    ] {
        assert_eq!(read_with(text, options), clean, "{text:?}");
    }
}

#[test]
fn ambiguous_files_name_the_option() {
    for (text, parts) in [
        ("1,2.5\n3,4.5\n", ["line 1", "`header`"]),
        ("Sales\na,b\n1,2\n3,4\n", ["line 2", "`skip_rows`"]),
        ("a;b\n1;1,234\n", ["line 2", "`thousands`"]),
        ("a,b\n1,\"2,5\"\n", ["line 2", "`decimal`"]),
        ("a,b\nx,1\ny,2\nTotal,3\n", ["line 4", "`header`"]),
        ("d\n01/02/2024\n", ["line 2", "`day_first`"]),
        ("a,b\nkg,m\n1,2\n3,4\n", ["line 2", "`names`"]),
        ("a,b\n,m\n1,2\n3,4\n", ["line 2", "`names`"]),
        ("a,b\nUTC,m\n2024-01-01,2\n2024-01-02,4\n", ["line 2", "`names`"]),
        ("site,Oslo\nlat,59.9\n\nt,v\n1,2\n3,4\n", ["line 4", "`skip_rows`"]),
        ("a,b\n1,2\na,b\n3,4\n5,6\n", ["line 3", "a header"]),
        ("i,a,b\n7,x,1\n8,y,2\n,Total,3\n,,\nSource: z,,\n", ["line 4", "`header`"]),
        ("a;b\nx;900\ny;12.500\n", ["line 3", "`thousands`"]),
        ("3,4\n", ["line 1", "`header`"]),
        ("1,NA\n2,3\n", ["line 1", "`header`"]),
        ("BZh91AY&SY", ["bzip2", "gzip"]),
        ("a\0,\0b\0", ["line 1", "`encoding`"]),
    ] {
        assert_mentions(&read(text), &parts);
    }
}

#[test]
fn data_that_resembles_a_stray_row_is_read() {
    for text in [
        "a,b\nx,unknown\ny,1\nz,2\n",
        "a,b\n1,2\n?,?\n3,4\n5,6\n",
        "a,b\nx,1\ny,2\nTotal SA,4\n",
        "a;b\n1.234;0.125\n",
        "2020,2021\n",
    ] {
        assert_mentions(&read(text), &[" = "]);
    }
    assert_mentions(&read(format!("{}2,Total SA\n", filler())), &[" = "]);
}

#[test]
fn a_total_is_seen_at_the_end_of_a_long_file() {
    let text = format!("{}140,Total\n,\n", filler());
    let utf16 = Vec::from_iter(format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [text.as_bytes(), &utf16] {
        assert_mentions(&read(bytes), &["\"Total\"", "`header`"]);
        assert!(read_with(bytes, CsvOptions::new().header(true)).ends_with("140|Total / ∅|∅"));
    }
}

#[test]
fn comments_end_with_their_line_at_every_block_size() {
    for len in 0..140 {
        let (comment, value) = (",\"".repeat(len / 2), "#".repeat(len));
        let text = format!("k,v\n1,\"{value}\n\"#{comment}\r\n#{comment}\n2,b\"#\"\n3,#");
        let opened = open_csv(text, &CsvOptions::new().comment('#')).unwrap();
        let rows = opened.rows(sizes(1 + len * 7 % 200, 1 + len * 3)).unwrap();
        assert_eq!(rows, [["1", &format!("{value}\n")], ["2", "b\""], ["3", NULL]]);
    }
}

#[test]
fn bad_bytes_are_an_error_in_any_encoding() {
    let japanese = || CsvOptions::new().encoding("shift_jis");
    assert_eq!(read_with(b"a\n\x82\xA0", japanese()), "a:str = あ");
    let late = [filler().as_bytes(), b"1,\x82\n2,x\n"].concat();
    assert_mentions(&read_with(late, japanese()), &["line 142", "Shift_JIS"]);
    assert_eq!(read(b"\xFF\xFEa\0\n\0\xFD\xFF"), "a:str = \u{FFFD}");
    assert_mentions(&read(b"\xFF\xFEa\0\n\0b\0c"), &["line 2", "UTF-16LE"]);
}

#[test]
fn names_and_empty_values_are_kept_apart() {
    assert_eq!(read(",a,a,a.1\n1,2,3,4"), "Unnamed: 0:int64 a:int64 a.2:int64 a.1:int64 = 1|2|3|4");
    assert_eq!(read("k,v\n1,\"\"\n2,\n,\n"), "k:int64 v:str = 1| / 2|∅ / ∅|∅");
    assert_eq!(read("k\n1\n\n2\n"), "k:int64 = 1 / ∅ / 2");
    assert_eq!(read("k,v\nNA,NA\n1,5\" pipe"), "k:int64 v:str = ∅|NA / 1|5\" pipe");
    assert_eq!(
        read_with("k,v\n-,-\n1,x", CsvOptions::new().null_values(["-"])),
        "k:int64 v:str = ∅|∅ / 1|x"
    );
    assert_eq!(read_with("1,x\n", CsvOptions::new().header(false)), "0:int64 1:str = 1|x");
    assert_eq!(read("a,b\n"), "a:Null b:Null = ");
    assert_mentions(&read(""), &["empty"]);
}
