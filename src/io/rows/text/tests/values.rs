//! The types and values of single columns.

use super::super::Cell;
use super::super::lanes::{UNPARSED, parse_lanes};
use super::super::number::{short_decimal, short_integer};
use super::*;
use crate::DType;

/// The type and values of a column, whose values are split by `;`.
fn column(values: &str, options: CsvOptions) -> String {
    let text = format!("v\n{}", values.replace(';', "\n"));
    outline(open_csv(text, &options.separator('|'))).replace(" / ", ";")
}

#[test]
fn the_inferred_type_changes_no_value() {
    for (values, expected) in [
        (";1234567890123456789", "int64 = ∅;1234567890123456789"),
        ("1;14857091259186476033", "uint64 = 1;14857091259186476033"),
        ("-1;14857091259186476033", "str = -1;14857091259186476033"),
        ("0.5;9007199254740993", "str = 0.5;9007199254740993"),
        ("1;1e3;.5;NaN;-inf;NA;\u{2212}2", "float64 = 1.0;1000.0;0.5;NaN;-inf;∅;-2.0"),
        ("1;12e456", "str = 1;12e456"),
        ("1;007", "str = 1;007"),
        ("True;false", "bool = true;false"),
        ("true;1", "str = true;1"),
        (
            "2024-1-31;2024/01/31;31 Jan 2024;January 31, 2024;31.01.2024",
            "date = 2024-01-31;2024-01-31;2024-01-31;2024-01-31;2024-01-31",
        ),
        ("1/2/2024;1/31/2024", "date = 2024-01-02;2024-01-31"),
        ("1/2/2024;31/1/2024", "date = 2024-02-01;2024-01-31"),
        ("2024-02-30", "str = 2024-02-30"),
        (
            "2024-01-31;2024-01-31 1:02 PM",
            "datetime64[us] = 2024-01-31T00:00:00;2024-01-31T13:02:00",
        ),
        ("1969-12-31T23:59:59.123456789", "datetime64[ns] = 1969-12-31T23:59:59.123456789"),
        ("2024-01-31T00:30:00+01:00", "datetime64[us, UTC] = 2024-01-30T23:30:00Z"),
        ("2024-01-31 00:30Z;2024-01-31 00:30", "str = 2024-01-31 00:30Z;2024-01-31 00:30"),
    ] {
        assert_eq!(column(values, CsvOptions::new()), format!("v:{expected}"));
    }
}

#[test]
fn options_decide_what_a_value_is() {
    let new = CsvOptions::new;
    assert_eq!(column("007;12.0", new().dtype("v", DType::I16)), "v:int16 = 7;12");
    let missing = || new().null_values(["-999", "7"]);
    assert_eq!(column("-999.00; -999;-9.99e2;-999.5", missing()), "v:float64 = ∅;∅;∅;-999.5");
    assert_eq!(column("007;7", missing()), "v:str = 007;∅");
    assert_eq!(column("1;false", new().dtype("v", DType::Bool)), "v:bool = true;false");
    assert_eq!(column("01/02/2024", new().day_first(true)), "v:date = 2024-02-01");
    assert_eq!(column("24-32", new().date_format("%y-%j")), "v:date = 2024-02-01");
}

#[test]
fn short_numbers_agree_with_the_standard_library() {
    let (mut random, mut parsed) = (Random(3), 0);
    let pieces = ["0", "1", "7", "9", "35", "482", "60", ".", "-", "/", ":", "é"];
    for case in 0..200_000 {
        let value = random.text(&pieces[..[8, 9, 12][case % 3]], 8);
        let (text, cell) = (format!("{value},1.5,123456789012345678"), Cell::new(0..value.len()));
        let lane = |point| {
            let mut bits = [0; 9];
            let is_complete = parse_lanes(text.as_bytes(), &[cell; 9], point, &mut bits);
            assert_eq!((bits, is_complete), ([bits[0]; 9], bits[0] != UNPARSED));
            is_complete.then_some(bits[0])
        };
        let (integer, float) =
            (short_integer(text.as_bytes(), cell), short_decimal(text.as_bytes(), cell, b'.'));
        assert_eq!(lane(None), integer.filter(|_| value.len() <= 8).map(|it| it as u64), "{value}");
        assert_eq!(
            lane(Some(b'.')),
            float.filter(|_| value.len() <= 8).map(f64::to_bits),
            "{value}"
        );
        if let Some(integer) = integer {
            assert_eq!(Ok(integer), value.parse(), "{value}");
        }
        if let Some(float) = float {
            assert_eq!(Ok(float.to_bits()), value.parse().map(f64::to_bits), "{value}");
            parsed += 1;
        }
    }
    assert!(parsed > 40_000);
}

#[test]
fn text_is_the_same_with_a_dictionary_and_after_it_overflows() {
    let values = Vec::from_iter((0..40_000).map(|row| format!("é{}", row * row / 400_000)));
    let opened = open_csv(format!("v\n{}", values.join("\n")), &CsvOptions::new()).unwrap();
    assert!(opened.rows(sizes(32 << 10, 1 << 20)).unwrap().concat() == values);
}
