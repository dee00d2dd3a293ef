//! The factorisations and solvers of `np.linalg`, and Dask's randomised SVD.

use super::{Function, array, value};
use crate::array::DynArray;
use crate::cli::call::Call;
use crate::cli::failure::{Result, fail};
use crate::cli::value::{Brackets, Value};
use crate::compute::Compute;
use crate::linalg::{LeastSquares, RandomizedSvd};
use crate::types;

/// The fewest columns in Dask's sketch.
const LEAST_SAMPLES: usize = 20;

pub(super) const ROWS: &[Function] = &[
    value("linalg.qr", "a mode", qr),
    value("linalg.svd", "a full_matrices compute_uv", svd),
    array("linalg.svdvals", "a|x", |c| Ok(c.array()?.singular_values())),
    value("svd_compressed linalg.svd_compressed", "a k * n_power_iter n_oversamples seed", |c| {
        let rank = c.get("k")?;
        let settings = RandomizedSvd::new(rank)
            .oversamples(c.or("n_oversamples", 10)?.max(LEAST_SAMPLES.saturating_sub(rank)))
            .power_iterations(c.or("n_power_iter", 0)?)
            .seed(c.or("seed", 0)?);
        tuple(c.array()?.svd_randomized(settings).into())
    }),
    value("linalg.lstsq", "a b rcond", lstsq),
    array("linalg.solve", "a b", |c| Ok(c.array()?.solve(c.get::<DynArray>("b")?))),
    array("linalg.inv", "a", |c| Ok(c.array()?.inv())),
    array("linalg.cholesky", "a * upper", |c| {
        Ok(match c.or("upper", false)? {
            true => c.array()?.swap_axes(-1, -2).cholesky().swap_axes(-1, -2),
            false => c.array()?.cholesky(),
        })
    }),
    value("linalg.eigh", "a UPLO", |c| tuple(in_lower_triangle(c)?.eigh().into())),
    array("linalg.eigvalsh", "a UPLO", |c| Ok(in_lower_triangle(c)?.eigvalsh())),
];

fn tuple<const N: usize>(arrays: [DynArray; N]) -> Result<Value> {
    Value::sequence(Brackets::Tuple, arrays.map(Value::from))
}

fn qr(call: &Call) -> Result<Value> {
    let x = call.array()?;
    match call.or("mode", String::from("reduced"))?.as_str() {
        "r" => Ok(x.qr_r().into()),
        "reduced" => tuple(x.qr().into()),
        "complete" if matches!(x.shape()?, [rows, columns] if rows <= columns) => {
            tuple(x.qr().into())
        }
        mode => fail(format_args!(
            "`qr` has no mode \"{mode}\" for this matrix; use \"reduced\" or \"r\""
        )),
    }
}

fn svd(call: &Call) -> Result<Value> {
    let (x, is_full) = (call.array()?, call.or("full_matrices", true)?);
    if !call.or("compute_uv", true)? {
        return Ok(x.singular_values().into());
    }
    if is_full && matches!(x.shape()?, [.., rows, columns] if rows != columns) {
        return fail(
            "`svd` gives only the reduced factors of a matrix that is not square; pass full_matrices=False",
        );
    }
    tuple(x.svd().into())
}

fn lstsq(call: &Call) -> Result<Value> {
    let (a, b) = (call.array()?, call.get::<DynArray>("b")?);
    let LeastSquares { solution, residuals, rank, singular_values } =
        match call.optional("rcond")? {
            Some(rcond) => a.lstsq_rcond(&b, rcond),
            None => a.lstsq(&b),
        };
    let residuals = DynArray::pending(vec![a, residuals, rank.clone()], |inputs| {
        numpy_residuals(&inputs[0], &inputs[1], &inputs[2])
            .unwrap_or_else(|error| DynArray::of_node(Err(error)))
    });
    tuple([solution, residuals, rank, singular_values])
}

/// NumPy gives none unless the matrix is tall and of full rank, so their shape depends on the data.
fn numpy_residuals(a: &DynArray, residuals: &DynArray, rank: &DynArray) -> types::Result<DynArray> {
    let (dtype, none) = (residuals.dtype()?, DynArray::zeros([0], residuals.dtype()?));
    let (rows, columns) = (a.shape()?[0], a.shape()?[1]);
    if rows <= columns {
        return Ok(none);
    }
    let (residuals, rank) = (residuals.cast::<f64>(), rank.cast::<u64>().max()).compute()?;
    Ok(if rank == columns as u64 { DynArray::from_ndarray(residuals).astype(dtype) } else { none })
}

/// The matrices, with the triangle that `UPLO` names below the diagonal.
fn in_lower_triangle(call: &Call) -> Result<DynArray> {
    match call.or("UPLO", String::from("L"))?.as_str() {
        "L" | "l" => call.array(),
        "U" | "u" => Ok(call.array()?.swap_axes(-1, -2).conj()),
        other => fail(format_args!("`UPLO` is \"L\" or \"U\", not \"{other}\"")),
    }
}
