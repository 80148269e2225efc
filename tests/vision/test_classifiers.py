import numpy as np
import pytest
from scipy import special, stats
from sklearn import decomposition, metrics, neighbors

import flowvision as fv
from tests.scenes import assert_same
from tests.shapes_to_classify import polygon, sheet, training_set

MEANS = {"a": [0, 0, 0], "b": [2, 1, 0], "c": [0, 3, 2]}


def table(values, labels=None):
    columns = dict(zip("uvw", np.transpose(values), strict=False))
    return columns if labels is None else columns | {"class": labels}


def normal_samples(random, counts=(60, 40, 20)):
    labels = np.repeat(list(MEANS)[: len(counts)], counts)
    shapes = {name: np.eye(3) + np.random.default_rng(ord(name)).normal(0, 0.3, (3, 3)) for name in MEANS}
    return np.array([MEANS[name] + random.normal(size=3) @ shapes[name] for name in labels]), labels


def run(values, labels, asked, **settings):
    settings.setdefault("folds", 0)
    return fv.load("classify_table").run(images=table(asked), train=table(values, labels), **settings)


def posterior(values, labels, asked, model, priors):
    groups = [values[labels == name] for name in np.unique(labels)]
    pooled = sum(np.cov(each.T) * (len(each) - 1) for each in groups) / (len(values) - len(groups))
    shared = {"shared": pooled, "diagonal": np.diag(pooled), "nearest_mean": np.diag(pooled).mean()}
    densities = [
        stats.multivariate_normal(each.mean(axis=0), shared.get(model, np.cov(each.T))) for each in groups
    ]
    return special.softmax(np.transpose([each.logpdf(asked) for each in densities]) + np.log(priors), axis=1)


@pytest.mark.parametrize("model", ["nearest_mean", "diagonal", "shared", "full"])
def test_models_follow_bayes_law(random, model):
    (values, labels), asked = normal_samples(random), random.normal(1, 2, (200, 3))
    classes = run(values, labels, asked, model=model, shrinkage=0, priors={"a": 1, "b": 2, "c": 7})["classes"]
    expected = posterior(values, labels, asked, model, [0.1, 0.2, 0.7])
    assert (classes.label == np.array(list(MEANS))[expected.argmax(axis=1)]).all()
    np.testing.assert_allclose(classes.probability, expected.max(axis=1))


def test_nearest_mean_in_an_eigenspace(random):
    (values, labels), asked = normal_samples(random), random.normal(1, 2, (200, 3))
    space = decomposition.PCA(2).fit(values / values.std(axis=0))
    known, unknown = (space.transform(each / values.std(axis=0)) for each in (values, asked))
    expected = neighbors.NearestCentroid().fit(known, labels).predict(unknown)
    assert (run(values, labels, asked, model="nearest_mean", components=2)["classes"].label == expected).all()
    outside = values.mean(axis=0) + 30 * np.cross(*space.components_) * values.std(axis=0)
    assert run(values, labels, [outside], components=2, reject=0.01)["classes"].label == ""


def test_decisions_maximise_the_gain(random):
    (values, labels), asked = normal_samples(random), random.normal(1, 2, (200, 3))
    gains = np.array([[1, 0, 0], [-30, 1, -5], [0, 0, 2]])
    expected = posterior(values, labels, asked, "full", [3 / 6, 2 / 6, 1 / 6])
    assert ((expected @ gains).argmax(axis=1) != expected.argmax(axis=1)).any()
    classes = run(values, labels, asked, model="full", shrinkage=0, gains=gains)["classes"]
    assert (classes.label == np.array(list(MEANS))[(expected @ gains).argmax(axis=1)]).all()
    named = {"c": {"c": 2}, "a": {"a": 1}, "b": {"a": -30, "b": 1, "c": -5}}
    assert run(values, labels, asked, model="full", shrinkage=0, gains=named)["classes"].identical(classes)


def test_the_units_of_numbered_columns_do_not_matter(random):
    labels = np.arange(200) % 2
    values = random.normal(size=(200, 20)) + np.outer(labels, np.arange(20) < 5) * 3
    columns = {f"f{at}": column * 2.0**at for at, column in enumerate(values.T)}
    result = fv.load("classify_table").run(images=columns, train=columns | {"class": labels})
    assert result["contingency"].gain.sum() > 0.98


def test_rejection_costs_the_share_asked_for(random):
    asked = np.r_[normal_samples(random, (1000,) * 3)[0], [[30, 0, 0], [np.nan, 0, 0]]]
    classes = run(*normal_samples(random, (300,) * 3), asked, model="full", reject=0.05)["classes"]
    assert 0.03 < (classes.label[:-2] == "").mean() < 0.07
    assert (classes.label[-2:] == "").all()
    assert classes.probability[-2:].isnull().all()


def test_the_four_rules_against_known_densities(random):
    low, high = stats.norm(0, 1), stats.norm(4, 2)
    samples = [each.ppf((np.arange(4000) + 0.5) / 4000) for each in (high, low)]
    grid = np.linspace(0, 4, 4001)
    crossing = grid[np.abs(low.pdf(grid) - high.pdf(grid)).argmin()]
    expected = {"midpoint": 2, "equal_density": crossing, "equal_error": 4 / 3, "least_error": crossing}
    for rule, boundary in expected.items():
        assert fv.decision_boundary(*samples, rule) == pytest.approx(boundary, abs=0.04)
        known = np.concatenate(samples)[::10, None], np.repeat(["high", "low"], 400)
        result = run(*known, [[boundary - 0.15], [boundary + 0.15]], model=rule)
        assert result["classes"].label.values.tolist() == ["low", "high"]


def test_validation_tables_agree_with_scikit_learn(random):
    values, labels = normal_samples(random, (60, 40))
    gains = np.array([[1, -2], [-9, 3]])
    result = run(values, labels, values, model="shared", shrinkage=0, gains=gains, folds=4)
    tested, cells, curve = result["validation"], result["contingency"], result["curve"]
    assert np.bincount(tested.fold).tolist() == [0, 25, 25, 25, 25]
    chances = np.empty((100, 2))
    for fold in range(1, 5):
        held = tested.fold.values == fold
        chances[held] = posterior(values[~held], labels[~held], values[held], "shared", [0.6, 0.4])
    assert (tested.label == np.array(["a", "b"])[(chances @ gains).argmax(axis=1)]).all()
    counts = metrics.confusion_matrix(labels, tested.label)
    assert (cells["count"] == counts.ravel()).all()
    assert cells.gain.sum() == pytest.approx((counts * gains).sum() / 100)
    own = curve.isel(row=curve.label == "b")
    area = metrics.roc_auc_score(labels, chances[:, 1])
    assert np.trapezoid(1 - own.misses, own.false_alarms) == pytest.approx(area)
    earned = [gains[(labels == "b") * 1, (chances[:, 1] >= cut) * 1].mean() for cut in chances[:, 1]]
    assert own.gain.max() == pytest.approx(max(earned))


@pytest.mark.parametrize("model", ["auto", "nearest_mean", "diagonal", "shared", "full"])
def test_single_samples_and_singular_covariances(random, model):
    along = random.normal(size=10)
    values = np.r_[np.c_[along, 2 * along, np.ones(10)], [[20, -20, 1]]]
    labels, asked = ["line"] * 10 + ["lone"], [[0.5, 1, 1], [19, -21, 1]]
    result = run(values, labels, asked, model=model, folds=5)
    assert result["classes"].label.values.tolist() == ["line", "lone"]
    assert set(result["validation"].truth.values) == {"line"}
    assert run(values[-2:], labels[-2:], asked, model=model)["classes"].label.values.tolist() == [
        "line",
        "lone",
    ]
    if model != "nearest_mean":
        with pytest.raises(fv.InputError, match=r"singular.*shrinkage"):
            run(values, labels, asked, model=model, shrinkage=0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gains": [[1, 0], [0, 1]]}, "is 2 x 2, but there are 3 classes.*a, b, c"),
        ({"gains": [[1, 0, 0], [0, 1, 0]]}, "is square"),
        ({"gains": [1, 2, 3]}, "is square"),
        ({"gains": {"a": {"d": 1}}}, "unknown class 'd'"),
        ({"priors": {"a": 1, "b": 1, "c": 0}}, "above 0"),
        ({"priors": {"a": 1, "b": 1}}, "'c' has none"),
        ({"priors": {"a": 1, "b": 1, "c": 1, "d": 1}}, "unknown class 'd'"),
        ({"model": "midpoint"}, "two classes by one feature"),
        ({"features": "z"}, "unknown feature 'z'"),
        ({"components": 4}, "4 components cannot be made of 3"),
    ],
)
def test_settings_that_do_not_fit(random, settings, message):
    with pytest.raises(fv.FlowvisionError, match=message):
        run(*normal_samples(random), [[0, 0, 0]], **settings)


def test_regions_are_classified_alike_in_any_tiles():
    image, names = sheet(6)
    graph = fv.load("classify_regions").bind(train=training_set(), folds=0)
    for given in (image, 255 - image):
        whole = graph.run(images=given)
        assert (whole["classes"].label == names[whole["classes"].y.values.astype(int) // 32]).all()
        assert whole["classes"].region.values.tolist() == list(range(1, 19))
        assert_same(whole, graph.run(images=given, tile=21, workers=2))


def test_any_table_of_an_image_can_be_classified():
    image, _ = sheet(6)
    regions = fv.measure_regions(image > 120)
    train = {"area": [90, 110, 130, 470, 490, 510], "class": ["small"] * 3 + ["large"] * 3}
    samples = fv.gather_samples(fv.take_examples(fv.placeholder("train", fv.TableExamples)))
    classes = fv.classify_rows(regions, fv.fit_classifier(samples).classifier)
    result = fv.Graph({"regions": regions, "classes": classes}).run(train=train, tile=40)
    assert ((result["classes"].label == "large") == (result["regions"].area > 300)).all()
    assert (result["classes"].x == result["regions"].x).all()


def test_one_class_is_told_from_strangers():
    graph = fv.load("classify").bind(train={"square": training_set(20)["square"]}, reject=0.001)
    result = graph.run(images=[polygon(4, 12, 0.3), polygon(3, 12), polygon(6, 12)])
    assert result["classes"].label.values.tolist() == ["square", "", ""]
    assert result["contingency"].gain.sum() > 0.9


def test_size_is_used_when_shape_does_not_tell(random):
    train = {
        name: [polygon(4, random.uniform(*radii), random.uniform(0, 7)) for _ in range(10)]
        for name, radii in (("small", (9, 10.5)), ("large", (12, 14)))
    }
    result = fv.load("classify").run(images=[polygon(4, 10), polygon(4, 13, 1)], train=train, folds=0)
    assert result["classes"].label.values.tolist() == ["small", "large"]


def test_one_picture_a_class_is_right_but_not_sure():
    train = {"triangle": polygon(3, 12), "disc": polygon(40, 12)}
    images = [polygon(3, 9, 0.1), polygon(40, 14), np.zeros((9, 9), np.uint8)]
    classes = fv.load("classify").run(images=images, train=train)["classes"]
    assert classes.label.values.tolist() == ["triangle", "disc", ""]
    assert classes.probability.max() < 0.95


@pytest.mark.parametrize("sign", [1, -1])
def test_a_small_figure_on_a_wide_and_noisy_ground(random, sign):
    image = 128 + sign * (polygon(4, 13, 0.3, size=500) / 2 - 10 + random.normal(0, 8, (500, 500)))
    for name in "classify", "classify_regions":
        classes = fv.load(name).run(images=image, train=training_set(), folds=0, tile=128)["classes"]
        assert classes.label.values.tolist() == ["square"]


def test_shrinkage_and_rates_are_those_of_scikit_learn(random):
    from sklearn import covariance, metrics

    from flowvision.vision.statistics.gaussians import ledoit_wolf_shrinkage
    from flowvision.vision.statistics.validation import rates_by_threshold

    for count, size in ((40, 1), (5, 30), (200, 6)):
        residuals = random.normal(size=(count, size)) @ random.normal(size=(size, size))
        expected = covariance.ledoit_wolf_shrinkage(residuals, assume_centered=True)
        assert ledoit_wolf_shrinkage(residuals) == pytest.approx(expected)
        members, scores = np.arange(count) % 2 == 0, residuals[:, 0].round(1)
        assert np.array_equal(rates_by_threshold(members, scores), metrics.roc_curve(members, scores))
