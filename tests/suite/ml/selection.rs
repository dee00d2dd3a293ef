//! Scores, splits and searches.

use ndtile::CallResult;

use super::*;

fn listed(array: &DynArray) -> Result<Vec<i64>> {
    Ok(array.cast::<i64>().compute()?.into_iter().collect())
}

#[test]
fn scores_match_scikit_learn_and_refuse_what_it_does() -> Result<()> {
    let (y, guess) = (lazy("y"), lazy("tall").slice(s![.., ..2]));
    let scores =
        vec![mean_squared_error(&y, &guess), mean_absolute_error(&y, &guess), r2_score(&y, &guess)];
    assert_near(&ndarray::Array1::from(scores.compute()?), &fixture("scores.regression"), 1e-14);
    assert_eq!((r2_score([0.1; 3], [0.1; 3]), r2_score([0.1; 3], [0.2; 3])).compute()?, (1.0, 0.0));
    assert_eq!(mean_absolute_error([0u8], [200u8]).compute()?, 200.0);
    assert_eq!(f1_score([0, 0], [0, 0], Average::Binary(1)).compute()?, 0.0);
    assert_eq!(precision_score([0, 1], [1, 0], Average::Macro).compute()?, 0.0);
    assert_near(
        &arr0(log_loss([3, 8], [0.5, 0.25], &[3, 8]).compute()?),
        &arr0(8f64.ln() / 2.0),
        1e-15,
    );

    assert_fails(
        mean_squared_error(y.slice(s![.., ..1]), y.slice(s![.., 0])).compute(),
        "(90, 1) and (90,)",
    );
    assert_fails(r2_score(lazy("tall"), spoilt(5, f64::NAN)).compute(), "y_pred holds NaN");
    assert_fails(accuracy_score([1.0, f64::NAN], [1, 1]).compute(), "label NaN");
    assert_fails(f1_score([0, 1, 2], [0, 1, 1], Average::Binary(1)).compute(), "3 classes");
    assert_fails(f1_score([0, 2], [0, 2], Average::Binary(1)).compute(), "label 1");
    assert_fails(log_loss([3, 4], [0.5, 0.5], &[3, 8]).compute(), "label 4");
    assert_fails(log_loss([3, 8], [0.5, 1.5], &[3, 8]).compute(), "1.5 is no probability");
    Ok(())
}

#[test]
fn a_split_shares_out_every_row_by_its_seed_alone() -> Result<()> {
    for (len, share) in [(2, 0.5), (64, 0.1), (1000, 0.25), (1001, 0.999), (5003, 0.001)] {
        let y = LazyArray::<i64>::arange(0, len, 1);
        let (x, _folder) = stored(y.insert_axis(1).broadcast([len as usize, 3]), &[97, 2]);
        let split = train_test_split(&x, &y, share, 1)?;
        let (train, test) = (listed(&split.y_train)?, listed(&split.y_test)?);
        assert_eq!(test.len(), (share * len as f64).ceil() as usize);
        let mut all = [&train[..], &test[..]].concat();
        all.sort_unstable();
        assert_eq!(all, Vec::from_iter(0..len));
        let column =
            split.x_train.cast::<i64>().slice(s![.., 2]).compute_on(&runtime(3, "512KiB"))?;
        assert_eq!(Vec::from_iter(column), train);
        assert_eq!(listed(&split.y_test.slice(s![-1..]))?, test[test.len() - 1..]);
    }
    let y = LazyArray::<i64>::arange(0, 20_000, 1);
    let test = |seed| listed(&train_test_split(&y, &y, 0.4, seed)?.y_test);
    let rows = test(1)?;
    assert_ne!(rows, test(2)?);
    for phase in 0..5 {
        assert!(rows.iter().filter(|&row| row % 5 == phase).count().abs_diff(1600) < 130);
    }
    for share in [0.0, 1.0, -1.0, f64::NAN] {
        assert_fails(train_test_split(&y, &y, share, 0), "test_size");
    }
    assert_fails(train_test_split(&y, [1], 0.5, 0), "20000 rows");
    Ok(())
}

#[test]
fn folds_test_every_row_once() -> Result<()> {
    for (len, folds, shuffle) in [(23, 5, true), (23, 5, false), (4, 4, true), (9, 2, true)] {
        let (y, mut tested) = (LazyArray::<i64>::arange(0, len, 1), Vec::new());
        for (fold, split) in (0..).zip(KFold::new(folds as usize).shuffle(shuffle).split(&y, &y)?) {
            let test = listed(&split.y_test)?;
            assert_eq!(test.len() as i64, len / folds + i64::from(fold < len % folds));
            assert_eq!(
                listed(&split.x_train)?,
                Vec::from_iter((0..len).filter(|row| !test.contains(row)))
            );
            tested.extend(test);
        }
        tested.sort_unstable();
        assert_eq!(tested, Vec::from_iter(0..len));
    }
    assert_fails(KFold::new(3).split([1, 2], [1, 2]), "n_splits");
    Ok(())
}

#[test]
fn stratified_folds_share_out_each_class() -> Result<()> {
    let (rows, y) =
        (LazyArray::<i64>::arange(0, 14, 1), [0, 0, 0, 1, 0, 0, 0, 0, 2, 2, 1, 1, 1, 1]);
    let folds = KFold::new(3).stratify(true);
    let splits = folds.clone().shuffle(false).split(&rows, y)?;
    let tested = splits.iter().map(|it| listed(&it.x_test)).collect::<Result<Vec<_>>>()?;
    // As scikit-learn's `StratifiedKFold`.
    assert_eq!(tested, [vec![0, 1, 2, 3, 8], vec![4, 5, 9, 10, 11], vec![6, 7, 12, 13]]);
    for seed in 0..4 {
        let mut tested = Vec::new();
        for split in folds.clone().random_state(seed).split(&rows, y)? {
            let (test, labels) = (listed(&split.x_test)?, listed(&split.y_test)?);
            for (class, counts) in [(0, 2..=3), (1, 1..=2), (2, 0..=1)] {
                assert!(counts.contains(&labels.iter().filter(|&&it| it == class).count()));
            }
            assert_eq!(
                listed(&split.x_train)?,
                Vec::from_iter((0..14).filter(|it| !test.contains(it)))
            );
            tested.extend(test);
        }
        tested.sort_unstable();
        assert_eq!(tested, Vec::from_iter(0..14));
    }
    assert_fails(folds.split(&rows, &rows), "no class has");
    assert_fails(folds.split(&rows, rows.cast::<f64>() / 2.0), "label 0.5");
    Ok(())
}

#[test]
fn a_search_of_classifiers_has_a_rare_class_in_every_fold() -> Result<()> {
    let y = LazyArray::from_fn([100], |at| i64::from(at[0] % 19 == 7));
    let x = y.cast::<f64>().insert_axis(1) * 10.0 + LazyArray::random([100, 1], 1);
    let search = GridSearch::new([LogisticRegression::new()]).scoring(|model, x, y| {
        Ok(recall_score(y, model.predict(x), Average::Binary(1)).compute()?)
    });
    assert_eq!(search.scores(x, y)?, array![[1.0; 5]]);
    Ok(())
}

#[test]
fn the_search_matches_scikit_learn() -> Result<()> {
    let search =
        GridSearch::new([100.0, 0.5, 10.0].map(Ridge::new)).cv(KFold::new(4).shuffle(false));
    let found = search.fit(lazy("tall"), lazy("y").slice(s![.., 0]))?;
    assert_near(&found.test_scores, &fixture("search.scores"), 1e-12);
    assert_eq!(arr0(found.best_index as f64).into_dyn(), fixture("search.best"));
    assert_near(found.best_model.coef(), &fixture("search.coef"), 1e-12);
    Ok(())
}

#[test]
fn sorted_or_cycling_classes_do_not_mislead() -> Result<()> {
    for class in [|row: usize| row / 30, |row: usize| row % 3] {
        let y = LazyArray::from_fn([90], move |at| class(at[0]) as i64);
        let x = y.cast::<f64>().insert_axis(1) * 10.0 + LazyArray::random([90, 1], 1);
        assert_eq!(
            cross_val_score(LogisticRegression::new(), x, y, KFold::new(3))?,
            array![1.0, 1.0, 1.0]
        );
    }
    Ok(())
}

/// Regression on so many principal components.
struct Reduced(usize);

struct ReducedModel(PcaModel, LinearModel);

impl Estimator for Reduced {
    type Model = ReducedModel;

    fn fit(&self, x: &DynArray, y: &DynArray) -> CallResult<ReducedModel> {
        let pca = Pca::new(self.0).fit(x)?;
        let linear = LinearRegression::new().fit(pca.transform(x).persist()?, y)?;
        Ok(ReducedModel(pca, linear))
    }
}

impl Score for ReducedModel {
    fn score(&self, x: &DynArray, y: &DynArray) -> CallResult<f64> {
        Ok(self.1.score(self.0.transform(x), y).compute()?)
    }
}

#[test]
fn a_search_over_a_pipeline_gives_the_same_bits_on_any_threads() -> Result<()> {
    let (x, _folder) = stored(LazyArray::<f64>::normal([24_000, 6], 1), &[1500, 6]);
    let (y, search) = (x.sum_axis(1), GridSearch::new([2, 6, 3].map(Reduced)).cv(KFold::new(3)));
    // In turn, and side by side.
    for limit in ["1MiB", "512MiB"] {
        let alone = search.fit_on(&x, &y, &runtime(1, limit))?;
        let together = search.fit_on(&x, &y, &runtime(8, limit))?;
        assert_eq!((alone.best_index, together.best_index), (1, 1));
        assert_eq!(together.test_scores, alone.test_scores);
    }
    Ok(())
}

#[test]
fn a_fit_has_a_fixed_share_of_the_limit_or_else_all_of_it() -> Result<()> {
    let (x, y, runtime) = (lazy("tall"), lazy("y"), runtime(4, "256MiB"));
    let search = |ballast: usize| {
        GridSearch::new([Ridge::default()]).scoring(move |_, _, _| {
            LazyArray::<f64>::zeros([ballast]).explain()?;
            Ok((Runtime::current()?.memory_limit() >> 20) as f64)
        })
    };
    assert_eq!(search(1).scores_on(&x, &y, &runtime)?, array![[32.0; 5]]);
    assert_eq!(search(5 << 20).scores_on(&x, &y, &runtime)?, array![[256.0; 5]]);
    Ok(())
}

#[test]
fn a_search_takes_any_score_and_names_what_fails() -> Result<()> {
    let (x, y) = (lazy("tall"), lazy("y"));
    let search = || GridSearch::new([1.0, 1e3].map(Ridge::new));
    let worst =
        search().scoring(|model, x, y| Ok(mean_squared_error(y, model.predict(x)).compute()?));
    assert_eq!(worst.fit(&x, &y)?.best_index, 1);
    assert_fails(search().scoring(|_, _, _| Ok(f64::NAN)).fit(&x, &y), "the score is NaN");
    assert_fails(GridSearch::new([1.0, -1.0].map(Ridge::new)).fit(&x, &y), "candidate 1 on fold");
    assert_fails(GridSearch::<Ridge>::new([]).fit(&x, &y), "no candidates");
    Ok(())
}
