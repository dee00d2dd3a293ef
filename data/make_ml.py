"""Writes ml.json: small samples, and what scikit-learn makes of them."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import StandardScaler

rng = np.random.default_rng(7)
arrays: dict[str, Any] = {}


def keep(name: str, model: Any, *attributes: str) -> Any:
    arrays.update({f"{name}.{it}": getattr(model, it + "_") for it in attributes})
    return model


def normal(*shape: int) -> Any:
    """Multiples of 1/64, which `f32` holds and to which an offset adds no rounding."""
    return np.round(rng.normal(size=shape) * 64) / 64


tall = normal(90, 4) * [1, 4, 0.25, 2] + [0, 10, -3, 1]
y = tall @ normal(4, 2) + normal(90, 2)
samples = {
    "tall": tall,
    "wide": normal(8, 20) + 2,
    "deficient": np.c_[tall, tall[:, 0] - 2 * tall[:, 1], np.full(90, 3.0), np.zeros(90)],
    "many": normal(60, 18) + normal(4, 18)[np.arange(60) % 4] / 2,
}
arrays.update(samples, y=y)
arrays["scaled"] = keep(
    "scaler", StandardScaler().fit(samples["deficient"]), "mean", "scale"
).transform(samples["deficient"][:5])

for name in ["tall", "wide", "deficient"]:
    x = samples[name]
    pca = PCA(3, svd_solver="full", whiten=True).fit(x)
    keep(
        f"pca.{name}",
        pca,
        "components",
        "explained_variance",
        "explained_variance_ratio",
        "noise_variance",
    )
    arrays[f"pca.{name}.transform"] = pca.transform(x[:5])
    arrays[f"pca.{name}.inverse"] = pca.inverse_transform(pca.transform(x[:5]))
    for intercept in [True, False]:
        key, targets = f"{name}.{str(intercept).lower()}", y[: len(x)]
        keep(
            f"linear.{key}",
            LinearRegression(fit_intercept=intercept).fit(x, targets),
            "coef",
            "rank",
        )
        ridge = keep(
            f"ridge.{key}", Ridge(2.5, fit_intercept=intercept).fit(x, targets[:, 0]), "coef"
        )
        arrays[f"ridge.{key}.predict"] = ridge.predict(x[:5])

for name in ["tall", "many"]:
    x = samples[name]
    keep(
        f"kmeans.{name}",
        kmeans := KMeans(4, init=x[:4]).fit(x),
        "cluster_centers",
        "inertia",
        "n_iter",
        "labels",
    )
    arrays[f"kmeans.{name}.transform"] = kmeans.transform(x[:5])
keep("kmeans.empty", KMeans(3, init=np.r_[tall[:2], [[99.0] * 4]]).fit(tall), "cluster_centers")

noisy = y - y.mean(0) + 3 * normal(90, 2)
labels = {
    "two": np.where(noisy[:, 0] > 0, 5, -2),
    "three": np.array([40, -1, 7])[(noisy > 0).sum(1)],
}
arrays.update(labels)
for name, classes in labels.items():
    for key, c, intercept in [
        ("default", 1.0, True),
        ("origin", 0.1, False),
        ("free", np.inf, True),
    ]:
        model = LogisticRegression(C=c, fit_intercept=intercept, solver="newton-cg", tol=1e-12).fit(
            tall, classes
        )
        keep(f"logistic.{name}.{key}", model, "coef", "intercept")
    model = LogisticRegression(solver="newton-cg", tol=1e-12).fit(tall, classes)
    guess, proba = model.predict(tall), model.predict_proba(tall)
    arrays[f"logistic.{name}.predict"], arrays[f"logistic.{name}.proba"] = guess, proba[:5]
    averages = ["micro", "macro", "weighted"] + ["binary"] * (name == "two")
    arrays[f"scores.{name}"] = [
        metrics.accuracy_score(classes, guess),
        metrics.log_loss(classes, proba),
    ] + [
        score(classes, guess, average=average, pos_label=5 if average == "binary" else 1)
        for average in averages
        for score in [metrics.precision_score, metrics.recall_score, metrics.f1_score]
    ]
arrays["scores.regression"] = [
    score(y, tall[:, :2])
    for score in [metrics.mean_squared_error, metrics.mean_absolute_error, metrics.r2_score]
]

search = GridSearchCV(Ridge(), {"alpha": [100, 0.5, 10]}, cv=KFold(4)).fit(tall, y[:, 0])
arrays["search.scores"] = np.transpose(
    [search.cv_results_[f"split{fold}_test_score"] for fold in range(4)]
)
arrays["search.best"] = search.best_index_
keep("search", search.best_estimator_, "coef")

# The form in which ndarray serialises.
lines = [
    f'"{name}":'
    + json.dumps(
        {"v": 1, "dim": np.shape(it), "data": np.ravel(it).tolist()}, separators=(",", ":")
    )
    for name, it in arrays.items()
]
Path(__file__).with_name("ml.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
