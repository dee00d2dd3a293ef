//! JSON Lines.

use serde_json::{Value, json};

use super::*;

fn open_json(text: &str) -> Result<Opened> {
    open(text.as_bytes(), |file| crate::io::rows::json::open(file, None))
}

#[test]
fn keys_are_matched_by_name() {
    let text = r#"{"a":1,"b":"12","n":{"x":[1,"]"]}}

 { "b" : "" , "a" : 14857091259186476033, "\u00e9": true }
{}
{"a":null,"b":"\"\ud83d\ude00\n"}"#;
    assert_eq!(
        outline(open_json(text)),
        "a:uint64 b:str n:str é:bool = 1|12|{\"x\":[1,\"]\"]}|∅ / 14857091259186476033||∅|true / ∅|∅|∅|∅ / ∅|\"😀\n|∅|∅"
    );
}

#[test]
fn late_keys_and_values_widen_the_schema() {
    let text = "{\"a\":1,\"b\":2}\n".repeat(12_000) + "{\"z\":3,\"a\":0.5,\"c\":null,\"b\":\"7\"}";
    for is_settled in [false, true] {
        let opened = open_json(&text).unwrap();
        if is_settled {
            opened.settle(usual());
        }
        let rows = if is_settled { opened.scan(usual()) } else { opened.rows(usual()) }.unwrap();
        assert_eq!(opened.types(), "a:float64 b:str z:int64 c:Null");
        assert_eq!(rows[11_999..], [["1.0", "2", NULL, NULL], ["0.5", "7", "3", NULL]]);
    }
}

#[test]
fn errors_name_the_line() {
    for line in [
        "[1]",
        r#"{"a":1"#,
        r#"{"a":1.}"#,
        r#"{"a":"x}"#,
        r#"{"a":1}{}"#,
        r#"{a:1}"#,
        r#"{"a":"\q"}"#,
        r#"{"a":[1}"#,
    ] {
        assert_mentions(&outline(open_json(&format!("{{\"a\":1}}\n{line}\n{{}}"))), &["line 2: "]);
    }
}

#[test]
fn random_objects_read_as_serde_wrote_them() {
    let (mut random, keys) = (Random(5), ["a", "ab", "a key of more than sixteen bytes", "q\""]);
    for _ in 0..200 {
        let mut object = |is_full: bool| -> Value {
            let mut object = json!({});
            for key in keys {
                if is_full || random.below(4) > 0 {
                    object[key] =
                        random.text(&["x", "\\", "\"", "\n", "é", "},", "\u{1}"], 12).into();
                }
            }
            object
        };
        let objects = Vec::from_iter((0..20).map(|row| object(row == 0)));
        let text: String = objects.iter().map(|object| format!("{object}\r\n")).collect();
        let rows =
            open_json(&text).unwrap().rows(sizes(1 + random.below(300), 1 + random.below(500)));
        let schema = objects[0].as_object().unwrap();
        let row = |object: &Value| {
            Vec::from_iter(
                schema.keys().map(|key| object[key].as_str().unwrap_or(NULL).to_string()),
            )
        };
        assert_eq!(rows.unwrap(), Vec::from_iter(objects.iter().map(row)));
    }
}
