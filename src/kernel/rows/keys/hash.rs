//! Hashes that are the same in every process, for cutting rows into partitions.

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Spelling, mark_nulls, to_words, word_bits};
use crate::types::pile::plain_type;
use crate::types::{Result, plain};

/// Odd, and otherwise arbitrary: the golden ratio, and digits of pi.
pub(super) const SALTS: [u64; 3] =
    [0x9e37_79b9_7f4a_7c15, 0x243f_6a88_85a3_08d3, 0x4528_21e6_38d0_1377];

/// Both halves of a product, folded together.
#[inline(always)]
pub(super) fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

#[inline(always)]
fn mix(word: u64, seed: u64) -> u64 {
    fold(fold(word ^ seed, SALTS[1]), SALTS[2])
}

/// A hash a row, all of whose bits are usable. Each `seed` gives unrelated hashes.
pub(crate) fn hash_rows(columns: &[ArrayRef], rows: usize, seed: u64) -> Result<Vec<u64>> {
    let seed = mix(seed, SALTS[0]);
    let Some((first, rest)) = columns.split_first() else { return Ok(vec![seed; rows]) };
    let mut hashes = hash_column(first, seed)?;
    for column in rest {
        for (hash, next) in hashes.iter_mut().zip(hash_column(column, seed)?) {
            *hash = fold(*hash, SALTS[0]) ^ next;
        }
    }
    Ok(hashes)
}

/// Which of `shards`, a power of two, each row belongs to. Each aligned run of that many integers
/// has one in every shard, so a dense range of keys is still dense in a shard once its low bits are dropped.
pub(crate) fn shard_rows(columns: &[ArrayRef], rows: usize, shards: usize) -> Result<Vec<u32>> {
    let (bits, mask) = (shards.ilog2(), shards as u32 - 1);
    if let [only] = columns
        && word_bits(plain_type(only)).is_some()
    {
        let only = plain(only)?;
        let shard = |&word: &u64| word.wrapping_add(mix(word >> bits, 0)) as u32 & mask;
        let mut shards = Vec::from_iter(to_words(&only).iter().map(shard));
        mark_nulls(only.logical_nulls().as_ref(), 0, &mut shards);
        return Ok(shards);
    }
    Ok(hash_rows(columns, rows, u64::MAX)?.iter().map(|&hash| hash as u32 & mask).collect())
}

fn hash_column(column: &ArrayRef, seed: u64) -> Result<Vec<u64>> {
    let mut hashes: Vec<u64> = match column.as_dictionary_opt::<Int32Type>() {
        Some(codes) if codes.values().len() > codes.len() => {
            return hash_column(&plain(column)?, seed);
        }
        Some(codes) => {
            let of_values = hash_column(codes.values(), seed)?;
            let of_code = |&code: &i32| of_values.get(code as usize).copied().unwrap_or(0);
            codes.keys().values().iter().map(of_code).collect()
        }
        None if word_bits(column.data_type()).is_some() => {
            to_words(column).iter().map(|&word| mix(word, seed)).collect()
        }
        None => {
            let spelt = Spelling::new(column.data_type())?.spell(column)?;
            (0..spelt.len()).map(|row| xxh3_64_with_seed(spelt.value(row), seed)).collect()
        }
    };
    mark_nulls(column.logical_nulls().as_ref(), seed, &mut hashes);
    Ok(hashes)
}
