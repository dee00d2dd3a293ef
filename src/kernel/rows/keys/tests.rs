//! Tables and hashes against the printed form of each key.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{Float64Array, Int32Array, Int64Array, StringArray};
use arrow_cast::display::array_value_to_string;

use super::*;

fn spelt(columns: &[ArrayRef], row: usize) -> Vec<Option<String>> {
    let value = |column: &ArrayRef| {
        let column = plain(&column.slice(row, 1)).unwrap();
        let is_valid = column.logical_null_count() == 0;
        is_valid.then(|| array_value_to_string(&column, 0).unwrap())
    };
    columns.iter().map(value).collect()
}

/// Columns of each layout, with nulls, whose values come from `distinct` numbers times `stride`.
fn columns(distinct: u64, stride: i64) -> Vec<ArrayRef> {
    let numbers = |salt: u64| {
        let draws = (0..1500).map(move |row| hash::fold(row + salt, hash::SALTS[0]) >> 8);
        draws.map(move |it| (it % 11 > 0).then(|| ((it % distinct) as i64 - 3) * stride))
    };
    let integers: ArrayRef = Arc::new(Int64Array::from_iter(numbers(0)));
    let text = |n: i64| format!("{n}").repeat(n.unsigned_abs() as usize % 9);
    let texts: ArrayRef = Arc::new(StringArray::from_iter(numbers(7).map(|n| n.map(text))));
    let codes = Int32Array::from_iter(numbers(9).map(|n| n.map(|n| n.rem_euclid(1500) as i32)));
    let types = [DataType::Int8, DataType::Float32, DataType::Boolean, DataType::Decimal128(30, 2)];
    let mut all = Vec::from_iter(types.map(|to| arrow_cast::cast(&integers, &to).unwrap()));
    all.push(Arc::new(DictionaryArray::new(codes, texts.clone())));
    all.extend([texts, integers, Arc::new(Int64Array::from_iter(numbers(5)))]);
    all.push(arrow_array::new_null_array(&DataType::Null, 1500));
    all
}

#[test]
fn keys_are_numbered_as_they_first_come() {
    let lone = (0..9).map(|at| vec![at]);
    let picks = lone.chain([vec![], vec![0, 2, 1], vec![4, 5], vec![6, 7], (0..9).collect()]);
    for (pick, (distinct, stride)) in picks
        .flat_map(|pick| [(5, 1), (700, 1), (700, 1 << 40)].map(|spread| (pick.clone(), spread)))
    {
        let all = columns(distinct, stride);
        let keys = Vec::from_iter(pick.iter().map(|&at| all[at].clone()));
        let flat = Vec::from_iter(keys.iter().map(|key| plain(key).unwrap()));
        let types = Vec::from_iter(flat.iter().map(|key| key.data_type().clone()));
        let (mut table, mut memo) = (KeyTable::new(&types).unwrap(), Memo::default());
        let mut ids = vec![0; 1500];
        for start in (0..1000).step_by(50) {
            let slices = Vec::from_iter(keys.iter().map(|key| key.slice(start, 50)));
            table.insert(&slices, &mut memo, &mut ids[start..start + 50]).unwrap();
        }
        let (mut expected, stored) = (HashMap::new(), table.columns(0..table.len()).unwrap());
        for (row, &id) in ids[..1000].iter().enumerate() {
            let next = expected.len() as u32;
            assert_eq!(id, *expected.entry(spelt(&keys, row)).or_insert(next), "{pick:?}");
            assert_eq!(spelt(&stored, id as usize), spelt(&keys, row));
        }
        table.find(&keys, &mut Memo::default(), &mut ids).unwrap();
        let hashes = hash_rows(&keys, 1500, 3).unwrap();
        assert_eq!(hashes, hash_rows(&flat, 1500, 3).unwrap());
        let mut hashed = HashMap::new();
        for (row, id) in ids.iter().enumerate() {
            assert_eq!(id, expected.get(&spelt(&keys, row)).unwrap_or(&ABSENT), "{pick:?}");
            assert_eq!(hashes[row], *hashed.entry(spelt(&keys, row)).or_insert(hashes[row]));
        }
        assert_eq!(std::collections::HashSet::<u64>::from_iter(hashes).len(), hashed.len());
    }
}

#[test]
fn zeros_are_one_key_and_so_are_nans() {
    let values = [Some(-0.0), Some(f64::NAN), None, Some(0.0), Some(-f64::NAN)];
    let keys: [ArrayRef; 1] = [Arc::new(Float64Array::from_iter(values))];
    let mut ids = [0; 5];
    let mut table = KeyTable::new(&[DataType::Float64]).unwrap();
    table.insert(&keys, &mut Memo::default(), &mut ids).unwrap();
    assert_eq!(ids, [0, 1, 2, 0, 1]);
    let hashes = hash_rows(&keys, 5, 0).unwrap();
    assert_eq!(hashes[..2], hashes[3..]);
}

#[test]
fn small_keys_keep_their_ids_when_a_large_one_comes() {
    let pairs = |pairs: &[(Option<i64>, Option<i64>)]| -> [ArrayRef; 2] {
        let (left, right): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        [Arc::new(Int64Array::from(left)), Arc::new(Int64Array::from(right))]
    };
    let small = [(Some(0), Some(1)), (None, Some(1)), (Some(1), None), (Some(1), Some(0))];
    for large in [-1, 3, 1 << 31, 1 << 60, 1 << 61, i64::MIN] {
        let mut table = KeyTable::new(&[DataType::Int64, DataType::Int64]).unwrap();
        let (all, mut ids) = (pairs(&[&[(Some(large), Some(1))], &small[..]].concat()), [0; 5]);
        table.insert(&pairs(&small), &mut Memo::default(), &mut ids[..4]).unwrap();
        assert_eq!(table.columns(0..4).unwrap(), pairs(&small));
        table.find(&all, &mut Memo::default(), &mut ids).unwrap();
        assert_eq!(ids, [ABSENT, 0, 1, 2, 3]);
        table.insert(&all, &mut Memo::default(), &mut ids).unwrap();
        assert_eq!(ids, [4, 0, 1, 2, 3]);
        assert_eq!(table.columns(0..4).unwrap(), pairs(&small));
    }
}
