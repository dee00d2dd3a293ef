//! Estimators, against scikit-learn's results in `data/ml.json` and against closed forms.

mod clustering;
mod regression;
mod selection;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use ndarray::{Array2, ArrayD, ArrayRef, Dimension, arr0, array};
use ndtile::ml::*;
use ndtile::prelude::*;
use ndtile::{ErrorKind, Result};
use tempfile::TempDir;

use crate::fixtures::runtime;

fn fixture(name: &str) -> ArrayD<f64> {
    static ALL: LazyLock<BTreeMap<String, ArrayD<f64>>> =
        LazyLock::new(|| serde_json::from_str(include_str!("../../data/ml.json")).unwrap());
    ALL[name].clone()
}

fn lazy(name: &str) -> LazyArray<f64> {
    LazyArray::from_ndarray(fixture(name))
}

fn matrix(array: ArrayD<f64>) -> Array2<f64> {
    array.into_dimensionality().unwrap()
}

/// `x`, read from a Zarr array with these chunks.
fn stored(x: impl Into<DynArray>, chunk: &[usize]) -> (DynArray, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x.zarr");
    x.into().rechunk(chunk).save(&path).compute().unwrap();
    (DynArray::open(&path).unwrap(), folder)
}

#[track_caller]
fn assert_near<D: Dimension, E: Dimension>(
    got: &ArrayRef<f64, D>,
    wanted: &ArrayRef<f64, E>,
    tolerance: f64,
) {
    assert_eq!(got.shape(), wanted.shape());
    let most = tolerance * wanted.fold(0.0, |most: f64, it| most.max(it.abs()));
    assert!(got.iter().zip(wanted).all(|(a, b)| (a - b).abs() <= most), "{got}\nis not\n{wanted}");
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T>, words: &str) {
    let error = outcome.err().expect("it should fail").to_string();
    assert!(error.contains(words) && error.contains("tests/suite/ml"), "{error}");
}

/// The tall fixture with `value` in one place.
fn spoilt(row: usize, value: f64) -> LazyArray<f64> {
    let mut x = fixture("tall");
    x[[row, 2]] = value;
    LazyArray::from_ndarray(x)
}

#[test]
fn scaler_matches_scikit_learn() -> Result<()> {
    let (x, _folder) = stored(lazy("deficient").cast::<f32>(), &[13, 3]);
    let model = StandardScaler::new().fit(&x)?;
    assert_near(model.mean(), &fixture("scaler.mean"), 1e-14);
    assert_near(model.scale(), &fixture("scaler.scale"), 1e-14);
    let scaled = model.transform(&x);
    assert_near(&scaled.slice(s![..5, ..]).compute()?, &fixture("scaled"), 1e-14);
    assert_near(&model.inverse_transform(scaled).compute()?, &fixture("deficient"), 1e-14);
    let idle = StandardScaler::new().with_mean(false).with_std(false).fit(&x)?;
    assert_eq!(idle.transform(&x).compute()?, fixture("deficient"));
    assert_eq!(StandardScaler::new().fit(LazyArray::full([9999, 1], 0.1))?.scale(), array![1.0]);
    Ok(())
}

#[test]
fn pca_matches_scikit_learn() -> Result<()> {
    for name in ["tall", "wide", "deficient"] {
        let (x, _folder) = stored(lazy(name), &[7, 3]);
        let wanted = |part: &str| fixture(&format!("pca.{name}.{part}"));
        for solver in [SvdSolver::Auto, SvdSolver::Randomized] {
            let model =
                Pca::new(3).whiten(true).svd_solver(solver).fit_on(&x, &runtime(2, "1MiB"))?;
            assert_near(model.components(), &wanted("components"), 1e-11);
            assert_near(model.explained_variance(), &wanted("explained_variance"), 1e-12);
            assert_near(
                model.explained_variance_ratio(),
                &wanted("explained_variance_ratio"),
                1e-12,
            );
            assert_near(&arr0(model.noise_variance()), &wanted("noise_variance"), 1e-10);
            let reduced = model.transform(x.slice(s![..5, ..]));
            assert_near(&reduced.compute()?, &wanted("transform"), 1e-11);
            assert_near(&model.inverse_transform(reduced).compute()?, &wanted("inverse"), 1e-11);
        }
    }
    let far = Pca::new(3).fit(lazy("tall") + 1e12)?;
    assert_near(far.components(), &fixture("pca.tall.components"), 1e-11);
    assert_eq!(Pca::default().fit(lazy("wide"))?.components().dim(), (8, 20));
    Ok(())
}

/// Orthonormal columns of mean zero.
fn cosines(len: usize, count: usize) -> Array2<f64> {
    let angle =
        |i: usize, j: usize| std::f64::consts::PI * (i as f64 + 0.5) * (j + 1) as f64 / len as f64;
    Array2::from_shape_fn((len, count), |(i, j)| angle(i, j).cos() * (2.0 / len as f64).sqrt())
}

#[test]
fn pca_finds_small_components_and_sketches_what_does_not_fit() -> Result<()> {
    let values = array![1.0, 1e-4, 1e-8, 1e-11];
    let x = |len, features| {
        LazyArray::from_ndarray((cosines(len, 4) * &values).dot(&cosines(features, 4).t()))
    };
    let exact = Pca::new(4).fit(x(300, 6))?;
    assert_near(&(exact.singular_values() / &values), &array![1.0, 1.0, 1.0, 1.0], 1e-4);

    let (large, small) = (x(400, 300), runtime(2, "1MiB"));
    let refusal = Pca::new(2).svd_solver(SvdSolver::Full).fit_on(&large, &small).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Memory);
    let sketched = Pca::new(2).iterated_power(1).fit_on(&large, &small)?;
    assert_near(sketched.singular_values(), &values.slice(s![..2]), 1e-12);
    Ok(())
}

#[test]
fn fits_take_few_reads_little_memory_and_the_same_bits_on_any_threads() -> Result<()> {
    let (x, _folder) = stored(LazyArray::<f64>::normal([40_000, 16], 1), &[2000, 16]);
    let y = x.slice(s![.., 0]).persist()?;
    let classes = (&y + LazyArray::<f64>::normal([40_000], 2)).greater(0);
    let first = matrix(x.slice(s![..3, ..]).cast::<f64>().compute()?);
    let fits = [1, 3].map(|threads| -> Result<_> {
        let runtime = runtime(threads, "2MiB");
        let check = |most_chunks: u64| {
            let stats = runtime.take_stats();
            assert!(stats.chunks_read <= most_chunks && stats.peak_bytes <= 2 << 20, "{stats:?}");
        };
        let centers = KMeans::new(3).init(first.clone()).step_on(&x, &runtime)?;
        check(20);
        let start = KMeans::new(3).step_on(&x, &runtime)?;
        check(1 + 5 * 20);
        let pca = Pca::new(2).fit_on(&x, &runtime)?;
        check(1 + 20);
        let ridge = Ridge::new(1.0).fit_on(&x, &y, &runtime)?;
        check(1 + 20);
        let logistic = LogisticRegression::new().fit_on(&x, &classes, &runtime)?;
        check(7 * 20);
        Ok((centers, start, pca, ridge, logistic))
    });
    assert_eq!(fits[0].as_ref().unwrap(), fits[1].as_ref().unwrap());
    Ok(())
}

#[test]
fn what_a_fit_holds_between_reads_counts_against_the_limit() {
    let (x, runtime) = (LazyArray::<f64>::random([200, 1000], 1), runtime(1, "2MiB"));
    let classes = LazyArray::<i64>::arange(0, 200, 1) % 20;
    assert_fails(LogisticRegression::new().fit_on(&x, classes, &runtime), "20 by 1001 matrix");
    assert_fails(KMeans::new(50).fit_on(&x, &runtime), "50 by 1000 matrix");
}

#[test]
fn bad_training_data_is_refused() {
    let (y, classes) = (lazy("y"), lazy("two"));
    let hollow = LazyArray::zeros([90, 0]);
    let cases = [
        (spoilt(0, f64::NAN), "NaN"),
        (spoilt(77, f64::NAN), "NaN"),
        (spoilt(77, f64::INFINITY), "NaN"),
        (lazy("two"), "shape (90,)"),
        (hollow, "shape (90, 0)"),
    ];
    for (x, words) in cases {
        assert_fails(StandardScaler::new().fit(&x), words);
        assert_fails(Pca::new(2).fit(&x), words);
        assert_fails(KMeans::new(2).fit(&x), words);
        assert_fails(LinearRegression::new().fit(&x, &y), words);
        assert_fails(Ridge::default().fit_intercept(false).fit(&x, &y), words);
        assert_fails(LogisticRegression::new().fit(&x, &classes), words);
    }
    let x = lazy("tall");
    assert_fails(Pca::new(2).fit(spoilt(77, f64::NAN).t()), "NaN");
    assert_fails(Pca::new(2).fit(spoilt(77, 1e200)), "infinity");
    assert_fails(Pca::new(5).fit(&x), "from 1 to 4");
    assert_fails(Pca::new(1).fit(LazyArray::full([50, 2], 0.1)), "all samples are equal");
    assert_fails(Pca::new(1).fit(x.cast::<Complex<f64>>()), "not defined for complex128");
    assert_fails(Ridge::new(-1.0).fit(&x, &y), "alpha");
    assert_fails(Ridge::new(1.0).fit(&x, y.slice(s![1.., ..])), "90 rows");
    assert_fails(Ridge::new(1.0).fit(&x, spoilt(77, f64::NAN)), "y holds NaN");
    assert_fails(
        LogisticRegression::new().fit(&x, LazyArray::<u8>::ones([90])),
        "only the class 1",
    );
    assert_fails(LogisticRegression::new().fit(&x, &classes / 2.0), "label 2.5");
    assert_fails(LogisticRegression::new().fit(&x, LazyArray::full([90], u64::MAX)), "i64");
    assert_fails(LogisticRegression::new().c(0.0).fit(&x, &classes), "c must");
}

#[test]
fn predictions_are_lazy_labelled_and_never_a_quiet_label() -> Result<()> {
    let x = lazy("tall")
        .with_dimensions(["time", "band"])
        .with_coordinate("time", LazyArray::<i64>::arange(0, 90, 1));
    let kmeans = KMeans::new(2).fit(&x)?;
    let linear = LinearRegression::new().fit(&x, lazy("y"))?;
    for classes in ["two", "three"] {
        let logistic = LogisticRegression::new().fit(&x, lazy(classes))?;
        for value in [f64::NAN, f64::NEG_INFINITY] {
            assert_fails(logistic.predict(spoilt(77, value)).compute(), "NaN");
            assert_fails(kmeans.predict(spoilt(77, value)).compute(), "row 77");
        }
        assert_eq!(logistic.predict_proba(&x).dimensions(), ["time", ""]);
        assert_eq!(logistic.predict(x.slice(s![..0, ..])).compute()?.shape(), [0]);
    }
    assert!(linear.predict(spoilt(77, f64::NAN)).compute()?[[77, 0]].is_nan());
    assert_fails(linear.predict(lazy("wide")).compute(), "4 columns, not shape (8, 20)");
    assert_eq!(kmeans.predict(&x).coordinate_names(), ["time"]);
    assert_eq!(kmeans.predict(x.slice(s![..0, ..])).compute()?.shape(), [0]);
    let huge = LazyArray::<f64>::random([1 << 40, 4], 1);
    assert_eq!(kmeans.predict(&huge).slice(s![-3..]).compute()?.shape(), [3]);
    let kept = x.compress(lazy("two").greater(0.0), 0);
    assert_eq!(kmeans.transform(&kept).compute()?.shape(), [kept.shape()?[0], 2]);
    Ok(())
}

#[test]
fn models_serialise_and_inconsistent_ones_are_refused() -> Result<()> {
    fn check<M>(model: M, field: &str)
    where
        M: serde::Serialize + serde::de::DeserializeOwned + PartialEq + std::fmt::Debug,
    {
        let text = serde_json::to_string(&model).unwrap();
        assert_eq!(serde_json::from_str::<M>(&text).unwrap(), model);
        let mut value: serde_json::Value = serde_json::from_str(&text).unwrap();
        value[field]["data"] = serde_json::json!([]);
        value[field]["dim"][0] = 0.into();
        let error = serde_json::from_value::<M>(value).unwrap_err();
        assert!(error.to_string().contains("shapes disagree"), "{error}");
    }
    let x = lazy("tall");
    check(StandardScaler::new().fit(&x)?, "scale");
    check(Pca::new(2).fit(&x)?, "explained_variance");
    check(KMeans::new(2).fit(&x)?, "cluster_centers");
    check(Ridge::default().fit(&x, lazy("y"))?, "intercept");
    check(LogisticRegression::new().fit(&x, lazy("three"))?, "coef");
    Ok(())
}
