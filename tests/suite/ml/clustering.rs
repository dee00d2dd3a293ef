//! K-means.

use super::*;

#[test]
fn kmeans_matches_scikit_learn_near_the_origin_and_far_from_it() -> Result<()> {
    for (name, offset) in [("tall", 0.0), ("many", 0.0), ("tall", 1e10), ("many", 1e10)] {
        let (x, _folder) = stored(lazy(name) + offset, &[17, 3]);
        let wanted = |part: &str| fixture(&format!("kmeans.{name}.{part}"));
        let first = matrix(fixture(name)).slice_move(s![..4, ..]) + offset;
        let model = KMeans::new(4).init(first).fit_on(&x, &runtime(2, "512KiB"))?;
        let tolerance = 1e-13 + offset * 1e-15;
        assert_near(&(model.cluster_centers() - offset), &wanted("cluster_centers"), tolerance);
        assert_near(&arr0(model.inertia()), &wanted("inertia"), 1e-10);
        assert_eq!(arr0(model.n_iter() as f64).into_dyn(), wanted("n_iter"));
        assert_eq!(model.predict(&x).cast::<f64>().compute()?, wanted("labels"));
        assert_near(
            &model.transform(x.slice(s![..5, ..])).compute()?,
            &wanted("transform"),
            tolerance,
        );
    }
    Ok(())
}

#[test]
fn an_empty_cluster_takes_the_farthest_sample() -> Result<()> {
    let mut init = matrix(fixture("tall")).slice_move(s![..3, ..]);
    init.row_mut(2).fill(99.0);
    let model = KMeans::new(3).init(init).fit(lazy("tall"))?;
    assert_near(model.cluster_centers(), &fixture("kmeans.empty.cluster_centers"), 1e-13);
    Ok(())
}

#[test]
fn close_clusters_are_told_apart_beside_distant_ones() -> Result<()> {
    let places = [0.0, 1.0, 1e10, 1e10 + 1.0];
    let x =
        LazyArray::from_fn([200, 20], move |at| places[at[0] % 4] + (at[0] / 4 % 2) as f64 / 8.0);
    let init = Array2::from_shape_fn((4, 20), |(cluster, _)| places[cluster]);
    let model = KMeans::new(4).init(init.clone()).fit(&x)?;
    assert_eq!(model.cluster_centers(), init + 1.0 / 16.0);
    assert_eq!(model.inertia(), 200.0 * 20.0 / 256.0);
    Ok(())
}

#[test]
fn the_start_finds_every_blob_whatever_the_chunks() -> Result<()> {
    for (features, seed) in [(1, 0), (2, 1), (3, 2), (30, 3)] {
        // Twelve sorted blobs, the last of three samples.
        let places = LazyArray::from_fn([2203, 1], |at| (at[0] / 200 * 300) as f64);
        let x = LazyArray::<f64>::normal([2203, features], seed) + places;
        let settings = KMeans::new(12).random_state(seed);
        let model = settings.fit(&x)?;
        assert!(model.inertia() < 1.1 * (2203 * features) as f64, "{}", model.inertia());
        let (chunked, _folder) = stored(&x, &[333, 2]);
        let again = settings.fit_on(chunked, &runtime(3, "1MiB"))?;
        assert_near(again.cluster_centers(), model.cluster_centers(), 1e-13);
    }
    let inertia = |n_init| KMeans::new(7).n_init(n_init).fit(lazy("many")).map(|it| it.inertia());
    assert!(inertia(4)? <= inertia(1)?);
    Ok(())
}

#[test]
fn too_few_distinct_samples_and_too_few_iterations_are_errors() -> Result<()> {
    let x = LazyArray::from_fn([300, 2], |at| [0.1, 0.7, -5.3][at[0] % 3]);
    assert!(KMeans::new(3).fit(&x)?.inertia() < 1e-25);
    assert_fails(KMeans::new(4).fit(&x), "3 distinct samples");
    let init = Array2::from_shape_fn((5, 2), |(row, _)| row as f64);
    assert_fails(KMeans::new(5).init(init.clone()).fit(&x), "3 distinct samples");
    assert_fails(KMeans::new(4).init(init).fit(&x), "init has shape (5, 2)");
    assert_fails(KMeans::new(0).fit(&x), "n_clusters");
    assert_fails(KMeans::new(301).fit(&x), "n_clusters");
    assert_eq!(KMeans::new(1).fit(LazyArray::<u8>::ones([1, 1]))?.cluster_centers(), array![[1.0]]);

    let hasty = KMeans::new(4).init(matrix(fixture("tall")).slice_move(s![..4, ..])).max_iter(1);
    assert_fails(hasty.fit(lazy("tall")), "did not converge");
    let model = hasty.clone().allow_unconverged(true).fit(lazy("tall"))?;
    assert!(!model.converged());
    assert_eq!(model.cluster_centers(), hasty.step(lazy("tall"))?);
    assert!(hasty.max_iter(99).tol(0.0).fit(lazy("tall") + 0.1)?.converged());
    Ok(())
}
