//! Linear, ridge and logistic regression.

use super::*;

#[test]
fn linear_models_match_scikit_learn() -> Result<()> {
    for name in ["tall", "wide", "deficient"] {
        let (x, _folder) = stored(lazy(name), &[7, 3]);
        let (y, _folder) = stored(lazy("y").slice(s![..x.shape()?[0], ..]), &[5, 1]);
        for intercept in [true, false] {
            let wanted =
                |model: &str, part: &str| fixture(&format!("{model}.{name}.{intercept}.{part}"));
            let linear = LinearRegression::new().fit_intercept(intercept).fit(&x, &y)?;
            assert_near(linear.coef(), &wanted("linear", "coef"), 1e-11);
            assert_eq!(arr0(linear.rank() as f64).into_dyn(), wanted("linear", "rank"));
            let ridge = Ridge::new(2.5).fit_intercept(intercept).fit(&x, y.slice(s![.., 0]))?;
            assert_near(ridge.coef(), &wanted("ridge", "coef"), 1e-11);
            assert_near(
                &ridge.predict(x.slice(s![..5, ..])).compute()?,
                &wanted("ridge", "predict"),
                1e-11,
            );
        }
    }
    Ok(())
}

#[test]
fn least_squares_survives_bad_conditioning_units_and_offsets() -> Result<()> {
    let (wanted, fit) =
        (fixture("linear.tall.true.coef"), |x| LinearRegression::new().fit(x, lazy("y")));
    assert_near(fit(lazy("tall") + 1e11)?.coef(), &wanted, 1e-12);
    let units = array![1e-12, 1.0, 1e12, 1e-3];
    assert_near(
        &(fit(lazy("tall") * LazyArray::from_ndarray(units.clone()))?.coef() * &units),
        &wanted,
        1e-11,
    );

    let turn = array![
        [1.0, 1.0, 1.0, 1.0],
        [1.0, -1.0, 1.0, -1.0],
        [1.0, 1.0, -1.0, -1.0],
        [1.0, -1.0, -1.0, 1.0]
    ];
    let (x, coef) = (
        (cosines(500, 4) * array![1.0, 1e-4, 1e-8, 1e-12]).dot(&turn),
        array![1.0, -2.0, 3.0, 5.0],
    );
    let y = LazyArray::from_ndarray(x.dot(&coef));
    let model = LinearRegression::new().fit(LazyArray::from_ndarray(x), y)?;
    assert_eq!(model.rank(), 4);
    assert_near(model.coef(), &coef, 1e-3);

    // The third feature is the sum of the others but for its rounding.
    for dtype in [DType::F32, DType::F64] {
        let pair = DynArray::from(LazyArray::<f64>::normal([500, 2], 1) + 1000.0).astype(dtype);
        let x = DynArray::concatenate([&pair, &pair.sum_axis(keepdims(1))], 1);
        let model = LinearRegression::new().fit(x, pair.slice(s![.., 0]))?;
        assert_eq!(model.rank(), 2);
        assert_near(model.coef(), &(array![2.0, -1.0, 1.0] / 3.0), 1e-3);
    }
    let flat = LinearRegression::new().fit(LazyArray::<i32>::ones([3, 1]), [1, 2, 6])?;
    assert_eq!((flat.rank(), flat.coef()[0]), (0, 0.0));
    assert_near(flat.intercept(), &array![3.0], 1e-14);
    Ok(())
}

#[test]
fn logistic_regression_and_its_scores_match_scikit_learn() -> Result<()> {
    let (x, _folder) = stored(lazy("tall").cast::<f32>(), &[7, 3]);
    for name in ["two", "three"] {
        let (y, wanted) =
            (lazy(name).cast::<i8>(), |part: &str| fixture(&format!("logistic.{name}.{part}")));
        for (key, c, intercept) in
            [("default", 1.0, true), ("origin", 0.1, false), ("free", f64::INFINITY, true)]
        {
            let model = LogisticRegression::new().c(c).fit_intercept(intercept).fit(&x, &y)?;
            assert_near(model.coef(), &wanted(&format!("{key}.coef")), 1e-6);
            assert_near(model.intercept(), &wanted(&format!("{key}.intercept")), 1e-6);
            assert!(model.n_iter() <= 10);
        }
        let model = LogisticRegression::new().tol(1e-12).fit(&x, &y)?;
        let (guess, proba) = (model.predict(&x), model.predict_proba(&x));
        assert_eq!(guess.cast::<f64>().compute()?, wanted("predict"));
        assert_near(&proba.slice(s![..5, ..]).compute()?, &wanted("proba"), 1e-8);
        let mut scores = vec![model.score(&x, &y), log_loss(&y, &proba, model.classes())];
        let averages = [Average::Micro, Average::Macro, Average::Weighted, Average::Binary(5)];
        for &average in &averages[..if name == "two" { 4 } else { 3 }] {
            scores.extend(
                [precision_score, recall_score, f1_score].map(|score| score(&y, &guess, average)),
            );
        }
        assert_near(
            &ndarray::Array1::from(scores.compute()?),
            &fixture(&format!("scores.{name}")),
            1e-8,
        );
        let far = LogisticRegression::new().fit(lazy("tall") + 1e9, &y)?;
        assert_near(far.coef(), &wanted("default.coef"), 1e-6);
    }
    Ok(())
}

#[test]
fn a_model_too_large_for_its_hessian_is_the_same_model() -> Result<()> {
    let x = DynArray::concatenate([lazy("tall"), LazyArray::zeros([90, 60])], 1);
    for name in ["two", "three"] {
        let model =
            LogisticRegression::new().tol(1e-9).fit_on(&x, lazy(name), &runtime(2, "400KiB"))?;
        assert!(model.n_iter() > 10);
        assert_near(
            &model.coef().slice(s![.., ..4]),
            &fixture(&format!("logistic.{name}.default.coef")),
            1e-5,
        );
    }
    Ok(())
}

#[test]
fn a_logistic_fit_without_one_answer_says_so() -> Result<()> {
    let (x, free) = (lazy("tall"), LogisticRegression::new().c(f64::INFINITY));
    let separable = x.slice(s![.., 0]).greater(0.0);
    assert_fails(free.fit(&x, &separable), "did not converge");
    assert_eq!(
        LogisticRegression::new().c(1e8).fit(&x, &separable)?.score(&x, &separable).compute()?,
        1.0
    );
    assert_fails(free.fit(lazy("deficient"), lazy("three")), "collinear");
    assert!(LogisticRegression::new().fit(lazy("deficient"), lazy("three"))?.converged());
    let hasty = LogisticRegression::new().max_iter(1);
    assert_fails(hasty.fit(&x, lazy("two")), "did not converge");
    assert!(!hasty.allow_unconverged(true).fit(&x, lazy("two"))?.converged());
    Ok(())
}
