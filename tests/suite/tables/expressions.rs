//! Functions of one row: their values, types, nulls and errors.

use std::sync::Arc;

use ndtile::ErrorKind;
use ndtile::arrow_array::{
    ArrayRef, Decimal128Array, DictionaryArray, Int32Array, NullArray, UInt8Array, UInt64Array,
};
use ndtile::arrow_schema::DataType;
use ndtile::prelude::*;

use super::{floats, frame, integers, lines, texts};

fn table() -> LazyFrame {
    let prices = Decimal128Array::from(vec![150, -25, 0, 1]).with_precision_and_scale(9, 2);
    let times = ["2024-03-31 01:30:00", "1969-12-31T23:59:59.5", "2021-01-03", "2023-10-29 02:30"];
    frame([
        ("i", integers([Some(7), Some(-7), None, Some(0)])),
        ("f", floats([Some(2.5), Some(f64::NAN), None, Some(-0.0)])),
        ("s", texts([Some(" Ünï-b "), Some("-12"), None, Some("")])),
        ("t", texts(times)),
        ("byte", Arc::new(UInt8Array::from(vec![200, 1, 0, 255])) as ArrayRef),
        ("big", Arc::new(UInt64Array::from(vec![7, u64::MAX - 6, 1, 1 << 63]))),
        ("price", Arc::new(prices.unwrap())),
        ("none", Arc::new(NullArray::new(4))),
    ])
}

/// Checks each expression's values, which are written with `|` between them and `_` for null.
#[track_caller]
fn check<const N: usize>(cases: [(Expr, &str); N]) {
    let mut wrong = Vec::new();
    for (index, (expr, expected)) in cases.into_iter().enumerate() {
        let table = table().with_columns([expr.cast(DataType::Utf8).alias("x")]).compute();
        let found = table.and_then(|it| it.texts("x")).map_or_else(
            |error| error.to_string(),
            |values| Vec::from_iter(values.iter().map(|it| it.as_deref().unwrap_or("_"))).join("|"),
        );
        wrong.extend((found != expected).then(|| format!("case {index}: {found}, not {expected}")));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[track_caller]
fn fails(expr: Expr, kind: ErrorKind, words: &str) {
    let error = table().select([expr]).compute().expect_err("the expression is invalid");
    assert!(error.kind() == kind && error.cause().contains(words), "{error}");
    assert_eq!(error.location().map(|it| it.file()), Some(file!()), "{error}");
}

#[test]
fn numbers_follow_numpy_and_keep_nulls() {
    let i = col("i");
    check([
        (&i / 2, "3.5|-3.5|_|0.0"),
        (i.floor_div(2), "3|-4|_|0"),
        (&i % 4, "3|1|_|0"),
        (1 - &i * &i, "-48|-48|_|1"),
        (col("byte") + 100, "44|101|100|99"),
        (col("byte").clip(-5, 300), "200|1|0|255"),
        (col("byte").diff(1), "_|-199|-1|255"),
        (col("f").clip(0.5, null()), "2.5|NaN|_|0.5"),
        (col("f").round(0), "2.0|NaN|_|-0.0"),
        (col("byte").round(-2), "200|0|0|44"),
        (col("price") * 2, "3.0|-0.5|0.0|0.02"),
        (&i + col("none"), "_|_|_|_"),
        (when(i.ge(0)).then(lit(2).pow(&i)).into(), "128|_|_|1"),
        (i.is_nan(), "False|False|_|False"),
    ]);
    fails(lit(2).pow(&i), ErrorKind::Value, "-7 is a negative power");
    fails(col("s") * 2, ErrorKind::DType, "str and int64");
    fails(col("nowhere"), ErrorKind::Value, "no column");
}

#[test]
fn comparisons_are_exact_and_logic_has_three_values() {
    let (i, f) = (col("i"), col("f"));
    check([
        (i.eq(col("big")), "True|False|_|False"),
        (i.lt(col("big")), "False|True|_|True"),
        (col("byte").gt(-1), "True|True|True|True"),
        (f.ne(2.5), "False|True|_|True"),
        (i.gt(0) | col("byte").eq(0), "True|False|True|False"),
        (i.gt(0) & col("byte").gt(0), "True|False|False|False"),
        (!i.is_between(0, 7), "False|True|_|False"),
        (col("s").ge("-"), "False|True|_|False"),
        (i.is_in([7.0, 0.5]), "True|False|False|False"),
        (i.is_in([Some(0), None]), "False|False|True|True"),
        (i.is_in(-20..0), "False|True|False|False"),
        (f.is_in((10..30).map(f64::from).chain([0.0, f64::NAN])), "False|True|False|True"),
        (col("s").is_in(["", "x"]), "False|False|False|True"),
        (f.is_missing(), "False|True|True|False"),
        (f.fill_nan(1).fill_null(9), "2.5|1.0|9.0|-0.0"),
        (coalesce([col("none"), i.clone(), lit(0.5)]), "7.0|-7.0|0.5|0.0"),
        (
            when(i.gt(0)).then("up").when(i.lt(0)).then(col("s")).otherwise("flat"),
            "up|-12|flat|flat",
        ),
    ]);
}

#[test]
fn a_failed_cast_counts_only_where_it_is_used() {
    let number = col("s").cast(DType::I64);
    check([
        (col("s").try_cast(DType::I64), "_|-12|_|_"),
        (when(col("i").lt(0)).then(&number + 1).otherwise(0), "0|-11|0|0"),
        (col("t").str().len_chars().fill_null(&number), "19|21|10|16"),
    ]);
    fails(&number + 1, ErrorKind::Value, "\" Ünï-b \" does not convert to int64");
    fails(when(col("i").eq(0)).then(&number).into(), ErrorKind::Value, "\"\" does not convert");
    fails(col("i").cast(DType::U8), ErrorKind::Value, "-7 does not convert to uint8");
}

#[test]
fn dictionaries_give_what_plain_columns_give() {
    // No key names "x", and both a key and a value are null.
    let keys = Int32Array::from(vec![Some(1), Some(2), None, Some(3), Some(2), Some(1)]);
    let codes = DictionaryArray::new(keys, texts([Some("x"), Some("1"), Some("22"), None]));
    let s = col("s");
    let columns = [
        s.cast(DType::I64).alias("number"),
        (&s + "!").alias("joined"),
        s.is_in([Some("1"), None]).cast(DType::U8).alias("among"),
        s.fill_null("-"),
    ];
    let table = frame([("s", Arc::new(codes) as ArrayRef)]).select(columns).compute().unwrap();
    let [one, two, null] = ["1,1!,1,1", "22,22!,0,22", ",,1,-"];
    assert_eq!(lines(&table), [one, two, null, null, two, one]);
}

#[test]
fn text_is_counted_in_characters() {
    let s = col("s").str();
    check([
        (s.len_chars(), "7|3|_|0"),
        (s.to_uppercase(), " ÜNÏ-B |-12|_|"),
        (s.strip_chars(None), "Ünï-b|-12|_|"),
        (s.slice(1, 3), "Ünï|12|_|"),
        (s.slice_range(-4, Some(-1)), "ï-b|-1|_|"),
        (s.zfill(5), " Ünï-b |-0012|_|00000"),
        (s.pad_end(4, '·'), " Ünï-b |-12·|_|····"),
        (s.split_piece("-", -2), " Ünï||_|_"),
        (s.contains(r"\d$"), "False|True|_|False"),
        (s.starts_with("-"), "False|True|_|False"),
        (s.extract(r"-(\w)", 1), "b|1|_|_"),
        (s.count_matches(r"\w"), "4|2|_|0"),
        (s.replace_all(r"(\d)", "${1}0"), " Ünï-b |-1020|_|"),
        (s.replace_literal("-", "$1"), " Ünï$1b |$112|_|"),
        (s.replace_literal("ï-", "é"), " Ünéb |-12|_|"),
        (s.replace_all(r"\d", "##"), " Ünï-b |-####|_|"),
        (s.replace(r"\w", ""), " nï-b |-2|_|"),
        (s.split_piece("ï-", 1), "b |_|_|_"),
        (s.extract("(-.*)", 1).str().to_uppercase(), "-B |-12|_|_"),
        (s.extract("(-.*)", 1).str().len_chars(), "3|3|_|_"),
        ("<" + s.concat(col("i")), "< Ünï-b 7|<-12-7|_|<0"),
    ]);
    fails(s.contains("("), ErrorKind::Value, "unclosed group");
    fails(s.zfill(1 << 40), ErrorKind::Value, "over the limit");
}

#[test]
fn times_have_fields_intervals_and_arithmetic() {
    let t = col("t").str().to_datetime(None);
    let day = |every| t.dt().truncate(every).dt().date();
    check([
        (t.dt().year(), "2024|1969|2021|2023"),
        (t.dt().weekday(), "6|2|6|6"),
        (t.dt().week(), "13|1|53|43"),
        (t.dt().ordinal_day(), "91|365|3|302"),
        (t.dt().hour() * 100 + t.dt().minute(), "130|2359|0|230"),
        (t.dt().second(), "0|59|0|0"),
        (t.dt().strftime("%d %b"), "31 Mar|31 Dec|03 Jan|29 Oct"),
        (t.dt().strftime("%S.%f"), "00.000000|59.500000|00.000000|00.000000"),
        (t.dt().truncate("20m").dt().strftime("%H:%M"), "01:20|23:40|00:00|02:20"),
        (day("1w"), "2024-03-25|1969-12-29|2020-12-28|2023-10-23"),
        (day("1q"), "2024-01-01|1969-10-01|2021-01-01|2023-10-01"),
        ((&t + duration("1d12h")).dt().day(), "1|2|4|30"),
        ((&t - t.dt().date()).dt().total_seconds(), "5400.0|86399.5|0.0|9000.0"),
        ((t.dt().date() - "1970-01-01").dt().total_days(), "19813|-1|18630|19659"),
        (t.gt("2021-01-03"), "True|False|False|True"),
        (t.dt().date().lt("2021-01-03 00:00:01"), "False|True|True|False"),
        (t.is_in(["2021-01-03"]), "False|False|True|False"),
        (
            col("t").str().try_to_datetime(Some("%Y-%m-%dT%H:%M:%S.%f")).dt().microsecond(),
            "_|500000|_|_",
        ),
        (
            lit("03/2020").str().to_date(Some("%m/%Y")),
            "2020-03-01|2020-03-01|2020-03-01|2020-03-01",
        ),
    ]);
    let fine = col("t").str().slice(0, 10) + "T00:00:00.000000001";
    fails(fine.str().to_datetime(None), ErrorKind::Value, "has nanoseconds");
    fails(fine.str().try_to_datetime(Some("%FT%T.%f")), ErrorKind::Value, "has nanoseconds");
    fails(t.gt("soon"), ErrorKind::Value, "\"soon\" is no date");
    fails(t.dt().truncate("0d"), ErrorKind::Value, "not positive");
    fails(&t + duration("1mo"), ErrorKind::Value, "months vary");
    fails(&t + duration("20000000w"), ErrorKind::Value, "does not convert");
}

#[test]
fn time_zones_follow_their_clocks() {
    let naive = col("t").str().to_datetime(None);
    let oslo = naive.dt().replace_time_zone(Some("UTC")).dt().convert_time_zone("Europe/Oslo");
    check([
        (oslo.dt().hour(), "3|0|1|3"),
        (
            oslo.dt().truncate("1d").dt().strftime("%d %H%z"),
            "31 00+0100|01 00+0100|03 00+0100|29 00+0200",
        ),
        (oslo.eq("2024-03-31 03:30"), "True|False|False|False"),
    ]);
    fails(
        naive.dt().replace_time_zone(Some("Europe/Oslo")),
        ErrorKind::Value,
        "skipped or repeated",
    );
    fails(naive.gt("2020-01-01T00:00Z"), ErrorKind::Value, "has a time zone");
}

#[test]
fn closures_see_no_nulls_and_their_failures_are_errors() {
    check([
        (col("i").map(|it: i64| (it != 0).then(|| format!("{}", 14 / it))), "2|-2|_|_"),
        (col("byte").map(|it: f64| it > 100.0), "True|False|False|True"),
        (col("s").str().map(|it| it.len() as u8), "9|3|_|0"),
        (col("i").map_batches(DType::I64, |it| Ok::<_, String>(it.clone())), "7|-7|_|0"),
    ]);
    fails(col("i").map(|it: i64| 1 / it), ErrorKind::Panic, "divide by zero");
    fails(col("s").str().try_map(str::parse::<i32>), ErrorKind::Value, "invalid digit");
    fails(col("f").map(|it: i64| it), ErrorKind::DType, "the closure takes int64");
    let short = col("i").map_batches(DType::I64, |it| Ok::<_, String>(it.slice(0, 1)));
    fails(short, ErrorKind::Value, "gave 1 rows");
}

#[test]
fn deep_and_shared_expressions_take_linear_time() {
    let long = (0..20_000).fold(col("i"), |sum, _| sum + 1);
    let doubled = (0..200).fold(col("i"), |x, _| (&x + &x).clip(-100, 100));
    check([(long, "20007|19993|_|20000"), (doubled, "100|-100|_|0")]);
}

#[test]
fn growing_text_comes_in_fewer_rows_and_is_refused_beyond_the_limit() {
    let long = "x".repeat(100);
    let table = frame([("s", texts((0..3000).map(|row| if row < 2000 { "x" } else { &*long })))]);
    let doubled = |times| (0..times).fold(col("s"), |text, _| &text + &text);
    let small = doubled(7).map_batches(DataType::Utf8, |text| {
        if text.get_array_memory_size() < 1 << 20 { Ok(text.clone()) } else { Err("too large") }
    });
    let total = |text: Expr| {
        table.select([text.str().len_bytes().sum()]).compute_on(&super::runtime(2, "16MiB"))
    };
    assert_eq!(lines(&total(small).unwrap()), [(102_000 << 7).to_string()]);
    assert_eq!(total(doubled(40)).unwrap_err().kind(), ErrorKind::Memory);
}
