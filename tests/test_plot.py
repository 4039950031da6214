"""What the plots draw, read back from their artists and compared with the models."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import separatrix as sx
from separatrix import plot
from tests.helpers import blobs

BILL = ["bill_length_mm", "bill_depth_mm"]


@pytest.fixture
def ax():
    return Figure().subplots()


def texts(artists):
    return [artist.get_text() for artist in artists]


def legend(ax):
    return texts(ax.get_legend().get_texts())


def sampled_regions(ax, count=3000):
    """Return the middles of random pixels, and the class that each is painted as."""
    (image,) = ax.images
    (left, right, bottom, top), codes = image.get_extent(), np.asarray(image.get_array())
    i, j = np.random.default_rng(0).integers(len(codes), size=(2, count))
    shares = (np.column_stack([j, i]) + 0.5) / len(codes)
    assert image.origin == "lower"
    return [left, bottom] + shares * [right - left, top - bottom], codes[i, j]


def contour_points(ax, level):
    sets = [c for c in ax.collections if isinstance(c, ContourSet) and c.levels[0] == level]
    return np.vstack([path.vertices for each in sets for path in each.get_paths()])


def rings(ax):
    assert legend(ax)[-1] == "support vector"
    return np.asarray(ax.collections[-1].get_offsets())


def bars(ax):
    return np.array([[bar.get_width() for bar in group] for group in ax.containers])


def test_only_the_listed_names_are_public():
    public = [name for name in dir(plot) if not name.startswith("_")]
    assert public == plot.__all__ == ["boundary", "convergence", "curve", "weights"]


def test_each_makes_axes_if_given_none_and_otherwise_leaves_pyplot_alone(ax):
    plt.switch_backend("agg")
    X, y = blobs(columns=2)
    model, before = sx.LogisticRegression().fit(X, y), plt.get_fignums()
    for draw, data in ((plot.boundary, (X, y)), (plot.convergence, ()), (plot.weights, ())):
        ax.clear()
        assert draw(model, *data, ax=ax) is ax
        assert plt.get_fignums() == before
        made = draw(model, *data)
        assert made.has_data()
        assert plt.get_fignums() == [*before, made.figure.number]
        plt.close(made.figure)


@pytest.mark.parametrize(
    "model",
    [
        sx.SVC(),
        sx.GenerativeClassifier(covariance="per-class"),
        make_pipeline(StandardScaler(), PolynomialFeatures(), sx.LogisticRegression()),
    ],
    ids=["svc", "generative", "pipeline"],
)
def test_regions_are_the_predictions(model, ax):
    X, codes = blobs(columns=2, distance=3)
    X, y = X * [1, 3] + [50, -7], np.array(["c", "a", "b"])[codes]
    plot.boundary(model.fit(X, y), X, y, ax=ax)
    points, painted = sampled_regions(ax)
    assert np.mean(model.classes_[painted] == model.predict(points)) > 0.999
    dots = [each for each in ax.collections if not isinstance(each, ContourSet)]
    for label, drawn, colour in zip("abc", dots, ax.images[0].cmap(range(3)), strict=False):
        assert np.array_equal(drawn.get_offsets(), X[y == label])
        assert np.allclose(drawn.get_facecolor()[0], colour)
    assert legend(ax)[:3] == ["a", "b", "c"]


def test_a_hard_margin_known_by_hand(ax):
    X, y = np.array([[0, 0], [0, 4], [-3, 2], [2, 2], [5, 0]]), [0, 0, 0, 1, 1]
    plot.boundary(sx.SVC(kernel="linear", C=np.inf).fit(X, y), X, y, ax=ax)
    assert np.allclose(contour_points(ax, 0.5)[:, 0], 1, atol=0.01)
    assert set(contour_points(ax, 1)[:, 0].round(4)) == {0, 2}
    assert sorted(rings(ax).tolist()) == [[0, 0], [0, 4], [2, 2]]


def test_margins_of_three_classes_lie_where_the_nearest_pair_scores_one(ax):
    X, y = np.array([[8, 0], [0, 1], [2, 1], [8, 1], [0, 0], [2, 0]]), [2, 0, 1, 2, 0, 1]
    X, y = np.vstack([X, [[4, 0], [4, 1], [-2, 0], [9, 0]]]), [*y, 1, 1, 0, 2]
    model = sx.SVC(kernel="linear", C=np.inf).fit(X, y)
    plot.boundary(model, X, y, ax=ax)
    # The cells of the grid are 0.1 wide.
    assert set(contour_points(ax, 1)[:, 0].round(1)) == {0, 2, 4, 8}
    assert model.decision_function_shape == "ovr"
    model.fit(X, y, sample_weight=np.not_equal(y, 2))
    ax = plot.boundary(model, X, y, ax=Figure().subplots())
    assert set(contour_points(ax, 1)[:, 0].round(1)) == {0, 2}


def test_support_vectors_are_ringed_in_the_units_of_x_and_only_on_training_rows(ax):
    X, y = blobs(columns=2, classes=2)
    X = 100 + 20 * X
    model = make_pipeline(StandardScaler(), sx.SVC()).fit(X, y)
    assert np.array_equal(rings(plot.boundary(model, X, y, ax=ax)), X[model[-1].support_])
    for rows in (X[::-1], X[:20]):
        assert legend(plot.boundary(model, rows, ax=Figure().subplots())) == ["0", "1", "margin"]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_name_the_axes_and_text_stays_text(frame, ax):
    X, codes = blobs(columns=2)
    table = frame({"$a_{ $b": X[:, 0], "line\nbreak": X[:, 1]})
    y = np.array(["$5^^$", "_low", "z" * 500])[codes]
    model = sx.LogisticRegression().fit(table, y)
    plot.boundary(model, table, y, ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == (r"\$a_{ \$b", "line break")
    assert legend(ax) == [r"\$5^^\$", "_low", "z" * 20 + "…" + "z" * 19]
    for drawn in (ax, plot.weights(model, ax=Figure().subplots())):
        drawn.figure.draw_without_rendering()  # Read as maths, these names would raise.


@pytest.mark.parametrize("classes", [2, 4])
def test_text_never_goes_to_latex_and_no_setting_changes(classes):
    X, codes = blobs(columns=2, classes=classes)
    table, y = pl.DataFrame(X, ["a%", "b%"], orient="row"), [f"{code}%" for code in codes]
    model = sx.LogisticRegression().fit(table, y)
    with plt.rc_context({"text.usetex": True}):
        before, axes = dict(plt.rcParams.copy()), Figure().subplots(3)
        plot.boundary(model, table, y, ax=axes[0])
        plot.weights(model, ax=axes[1])
        plot.weights(model, shape=(1, 2), ax=axes[2])
        assert dict(plt.rcParams.copy()) == before
        for ax in axes:
            assert {t.get_usetex() for t in ax.findobj(Text) if "%" in t.get_text()} == {False}


def test_limits_that_are_set_are_kept_and_filled(ax):
    X, y = blobs(columns=2)
    ax.set_xlim(30, -20)
    plot.boundary(model := sx.LinearSVC().fit(X, y), sparse.csr_array(X), y, ax=ax)
    assert ax.get_xlim() == tuple(ax.images[0].get_extent()[:2]) == (30, -20)
    points, painted = sampled_regions(ax)
    assert np.array_equal(painted, model.predict(points))


def test_a_model_of_counts_is_not_asked_about_negative_ones(ax):
    y = np.arange(60) % 2
    X = np.random.default_rng(0).poisson(1 + 4 * y[:, None], (60, 2))
    plot.boundary(sx.GenerativeClassifier(family="poisson").fit(X, y), X, y, ax=ax)
    assert list(ax.images[0].get_extent()) == [0, X[:, 0].max(), 0, X[:, 1].max()]
    assert ax.get_xlim()[0] < 0


@pytest.mark.parametrize("constant", [0, 1])
def test_a_constant_column_of_counts_still_has_an_area(constant, ax):
    X, y = np.column_stack([[0, 0, 0, 1, 1, 1], np.full(6, constant)]), [0, 0, 0, 1, 1, 1]
    model = sx.GenerativeClassifier(family="poisson").fit(X, y)
    points, codes = sampled_regions(plot.boundary(model, X, y, ax=ax))
    assert np.ptp(points[:, 1]) > 0
    np.testing.assert_array_equal(codes, model.predict(points))


def test_a_multilabel_network_and_a_broken_matrix_are_refused(ax):
    X, y = blobs(columns=2)
    network = sx.MLPClassifier((), solver="lbfgs", alpha=1).fit(X, (X > 0).astype(int))
    with pytest.raises(ValueError, match="multilabel"):
        plot.boundary(network, X, ax=ax)
    broken = sparse.csc_array(X)
    broken.indices[0] = len(X)
    with pytest.raises(sx.DataError, match=r"X.indices\[0\]"):
        plot.boundary(sx.SVC().fit(X, y), broken, ax=ax)


def test_a_table_model_shows_its_own_threshold_in_the_units_of_the_table(penguins, ax):
    table = sx.read_table(penguins).select("sex", *BILL).drop_nulls()
    model = sx.train(table, "sex", model="svm", tune=False, holdout=0, threshold=0.8)
    plot.boundary(model, table, ax=ax)
    points, painted = sampled_regions(ax)
    predicted = model.predict(pl.DataFrame(points, schema=BILL))
    assert np.mean(model.classes_[painted] == predicted) > 0.999
    assert np.array_equal(rings(ax), table[BILL].to_numpy()[model.estimator_.support_])
    assert [ax.get_xlabel(), ax.get_ylabel()] == BILL
    with pytest.raises(sx.SeparatrixError, match="finds the labels in its table"):
        plot.boundary(model, table, table["sex"], ax=ax)


def test_a_table_model_names_its_weights(penguins, ax):
    settings = {"model": "logistic", "tune": False, "holdout": 0}
    model = sx.train(penguins, "species", **settings)
    plot.weights(model, ax=ax)
    assert legend(ax) == ["Adelie", "Chinstrap", "Gentoo"]
    # Adelie penguins have much the shortest bills.
    assert texts(ax.get_yticklabels())[0] == "bill_length_mm"
    assert bars(ax)[0, 0] == model.estimator_.coef_.min()
    with pytest.raises(sx.DataError, match=r"two columns of numbers.*'island'"):
        plot.boundary(model, penguins)

    # The class changes between the last two of four knots.
    x = np.linspace(0, 3, 61)
    table = pl.DataFrame({"dose": x, "flag": np.arange(61) % 2, "ill": x > 2.5})
    with pytest.warns(sx.DataWarning, match="gives the answer away"):
        model = sx.train(table, "ill", basis="spline:4", **settings)
    names = texts(plot.weights(model, ax=Figure().subplots()).get_yticklabels())
    assert names[0] == "dose, piece 3"
    assert sorted(names) == ["dose, piece 1", "dose, piece 2", "dose, piece 3", "flag"]


@pytest.mark.parametrize(
    ("model", "across", "up"),
    [
        (sx.LogisticRegression(), "iteration", "relative gap"),
        (make_pipeline(StandardScaler(), sx.LinearSVC()), "iteration", "relative gap"),
        (sx.SVC(), "iteration", "relative gap"),
        (sx.DropoutRegressor(solver="incremental"), "epoch", "relative gap"),
        (sx.LogisticRegression(firth=True), "iteration", "loss"),
        (sx.Perceptron(max_iter=20), "epoch", "loss"),
        (sx.Perceptron(solver="lp"), "iteration", "loss"),
    ],
)
def test_convergence_ends_at_the_certificate(model, across, up, ax):
    plot.convergence(model.fit(*blobs(400, classes=2)), ax=ax)
    certificate = (model[-1] if hasattr(model, "steps") else model).certificate_
    end = certificate.objective if up == "loss" else max(certificate.gap, 1e-16)
    (line,) = ax.lines
    assert line.get_ydata()[-1] == pytest.approx(end, rel=1e-9, abs=0)
    assert (np.diff(line.get_xdata()) >= 0).all()
    assert (ax.get_xlabel(), ax.get_ylabel()) == (across, up)
    assert up == "loss" or ax.get_yscale() == "log"


def test_the_gap_of_an_indefinite_kernel_is_not_passed_off_as_a_bound(ax):
    model = sx.SVC(kernel="sigmoid").fit(*blobs(classes=2))
    assert plot.convergence(model, ax=ax).get_ylabel() == "relative gap (not a bound)"


def test_a_network_shows_its_loss_curve_and_hidden_units(ax):
    X, y = blobs(columns=6)
    model = sx.MLPClassifier((5, 3), max_iter=7, random_state=0).fit(X, y)
    curve = plot.convergence(model, ax=ax).lines[0].get_xydata()
    assert np.array_equal(curve, np.column_stack([range(1, 8), model.loss_curve_]))

    grid = plot.weights(model, ax=Figure().subplots())
    inputs = [int(name[1:]) for name in texts(grid.get_yticklabels())]
    assert np.array_equal(grid.images[0].get_array(), model.coefs_[0][inputs])

    (image,) = plot.weights(model, shape=(2, 3), ax=Figure().subplots()).images
    mosaic = image.get_array()
    assert mosaic.count() == 30
    assert np.array_equal(mosaic[3:5, 4:7].ravel(), model.coefs_[0][:, 4])
    assert image.norm(0) == 0.5


def test_the_largest_of_many_weights_are_drawn_and_the_label_says_so(ax):
    X, y = blobs(columns=800, classes=2)
    model = sx.LogisticRegression().fit(X, np.array(["no", "yes"])[y])
    coef = model.coef_[0].copy()
    plot.weights(model.sparsify(), ax=ax)
    assert np.array_equal(abs(bars(ax)[0]), np.sort(abs(coef))[::-1][:25])
    assert np.array_equal(bars(ax)[0], coef[[int(n[1:]) for n in texts(ax.get_yticklabels())]])
    assert ax.get_ylabel().startswith("the 25 of 800 features")
    assert ax.get_xlabel() == "weight (positive favours class yes)"


def test_pairs_of_a_linear_svc_are_named_by_their_sign(ax):
    model = sx.SVC(kernel="linear", C=np.inf).fit([[0], [1], [3]], ["a", "b", "c"])
    plot.weights(model, ax=ax)
    assert legend(ax) == ["a over b", "a over c", "b over c"]
    assert np.allclose(bars(ax)[:, 0], [-2, -2 / 3, -1])


def test_each_category_of_a_generative_model_has_a_named_weight(ax):
    X = pd.DataFrame({"colour": ["red", "red", "blue", "blue", "red"], "size": [1, 2, 1, 2, 1.5]})
    model = sx.GenerativeClassifier(family=["categorical", "gaussian"]).fit(X, [0, 0, 1, 1, 0])
    plot.weights(model, ax=ax)
    drawn = dict(zip(texts(ax.get_yticklabels()), bars(ax)[0], strict=True))
    odds = {"colour=blue": (3 / 4) / (1 / 5), "colour=red": (1 / 4) / (4 / 5), "size": 1}
    assert drawn == pytest.approx({name: np.log(value) for name, value in odds.items()})
    with pytest.raises(sx.SeparatrixError, match="has categories"):
        plot.boundary(model, X)


def test_mistakes_are_named_and_open_no_figure():
    X, y = blobs(columns=2)
    linear, before = sx.LogisticRegression().fit(X, y), plt.get_fignums()
    wide = sx.LogisticRegression().fit(*blobs())
    bits = sx.GenerativeClassifier(family="bernoulli").fit(X > 0, y)
    for draw, arguments, options, words in [
        (plot.boundary, (wide, X), {}, "X has 2 and the model takes 4"),
        (plot.boundary, (linear, X[:, :1]), {}, "X has 1 and the model takes 2"),
        (plot.boundary, (linear, X, y[1:]), {}, "one label a row"),
        (plot.boundary, (linear, X, y + 1), {}, "the model's classes are"),
        (plot.boundary, (linear, X * np.nan), {}, "nothing to draw"),
        (plot.boundary, (bits, X > 0), {}, "a prediction between the rows"),
        (plot.boundary, (sx.DropoutRegressor().fit(X, y), X), {}, "takes a classifier"),
        (plot.convergence, (bits,), {}, "GenerativeClassifier has no record of iterations"),
        (plot.convergence, (sx.to_network(linear),), {}, "no record of iterations"),
        (plot.convergence, (linear.certificate_,), {}, "not Certificate"),
        (plot.weights, (sx.SVC().fit(X, y),), {}, "SVC has no weights on its inputs"),
        (plot.weights, (linear,), {"shape": (2, 2)}, "2 inputs as their product"),
        (plot.weights, (linear,), {"shape": 2}, "2 inputs as their product"),
        (plot.weights, (linear,), {"ax": Figure().subplots(2)}, "one Matplotlib Axes"),
    ]:
        with pytest.raises(sx.SeparatrixError, match=words):
            draw(*arguments, **options)
    with pytest.raises(NotFittedError):
        plot.weights(sx.LinearSVC())
    assert plt.get_fignums() == before


@pytest.mark.parametrize(
    "model",
    [
        sx.RBMClassifier(4, n_iter=3, random_state=0),
        sx.BoltzmannClassifier(2, method="pcd", n_iter=3, random_state=0),
        sx.MLPClassifier((), max_iter=3, random_state=0),
        sx.LeastSquaresClassifier(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_loaded_model_is_drawn_as_the_one_saved(model, tmp_path):
    X, y = blobs(columns=2, classes=2, distance=4)
    X = (X - X.min(axis=0)) / np.ptp(X, axis=0)
    sx.save(model.fit(X, y), tmp_path / "model.sepx")
    loaded, axes = sx.load(tmp_path / "model.sepx"), Figure().subplots(3)
    plot.convergence(loaded, ax=plot.convergence(model, ax=axes[0]))
    assert np.array_equal(*(line.get_xydata() for line in axes[0].lines))
    points, painted = sampled_regions(plot.boundary(loaded, X, y, ax=axes[1]))
    inside = ((points > 0) & (points < 1)).all(axis=1)
    assert np.mean(painted[inside] == model.predict(points[inside])) > 0.999
    drawn = plot.weights(loaded, shape=(1, 2), ax=axes[2]).images[0].get_array().compressed()
    W = getattr(model, "components_", getattr(model, "coef_", getattr(model, "coefs_", None)))
    assert np.array_equal(np.sort(drawn), np.sort(np.ravel(W)))
