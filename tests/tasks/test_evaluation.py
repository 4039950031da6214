from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import beta, binomtest
from sklearn import metrics

from separatrix._tables.dataset import Dataset
from separatrix._tables.examples import Examples
from separatrix._tasks.classification.evaluation import METRICS, ClassPredictions, describe
from separatrix._training.splits import folds, holdout


def test_scores_agree_with_scikit_learn_and_scipy():
    rng = np.random.default_rng(0)
    p, y = rng.dirichlet(np.ones(3), 200), rng.integers(3, size=200)
    guess = p.argmax(axis=1)
    found = describe(
        ClassPredictions(y, np.ones(200), np.arange(200), guess, p), np.array(["a", "b", "c"])
    )
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(y, guess))
    assert found["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(y, guess))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(y, p))
    assert found["f1"] == pytest.approx(metrics.f1_score(y, guess, average="macro"))
    assert found["roc_auc"] == pytest.approx(metrics.roc_auc_score(y, p, multi_class="ovr"))
    assert found["confusion"] == metrics.confusion_matrix(y, guess).tolist()
    precision, recall, _, _ = metrics.precision_recall_fscore_support(y, guess, average=None)
    assert [c["precision"] for c in found["by_class"]] == pytest.approx(precision)
    assert [c["recall"] for c in found["by_class"]] == pytest.approx(recall)
    interval = binomtest(int((y == guess).sum()), 200).proportion_ci(method="wilson")
    assert found["accuracy_interval"] == pytest.approx(list(interval))


def test_splits_are_stratified_and_keep_groups_whole():
    groups = np.repeat(np.arange(101), 2)
    codes = np.repeat([0] * 80 + [1] * 20 + [2], 2)
    examples = Examples(Dataset([], len(codes)), codes, np.ones(len(codes)), groups, codes)
    rng = np.random.default_rng(0)
    five = folds(examples, 5, rng)
    assert sorted(np.concatenate([split.test for split in five])) == list(range(200))
    for train, test in [*five, *holdout(examples, 0.2, rng)]:
        assert np.bincount(codes[test], minlength=3).tolist() == [32, 8, 0]
        assert not set(groups[train]) & set(groups[test])
        assert len(train) + len(test) == len(codes)


def outcome_of(codes, groups, right):
    predicted = np.where(right, codes, 1 - codes)
    return ClassPredictions(
        codes, np.ones(len(codes)), groups, predicted, 0.1 + 0.8 * np.eye(2)[predicted], 1
    )


def test_a_rare_class_without_a_mistake_is_still_uncertain():
    """The common class is all but known, so the interval is Jeffreys' for 8 of 8, halved."""
    codes = np.repeat([0, 1], [2000, 8])
    perfect = outcome_of(codes, np.arange(2008), True)
    low, high = perfect.interval("balanced_accuracy")
    assert (low, high) == (pytest.approx((1 + beta.ppf(0.025, 8.5, 0.5)) / 2, abs=0.04), 1)
    assert perfect.interval("f1")[0] < 0.9
    assert perfect.interval("roc_auc")[0] < 0.95


@pytest.mark.parametrize("count", [1, 3, 5])
def test_the_interval_covers_the_accuracy_of_new_groups_however_few_were_tested(count):
    rng, groups, covered = np.random.default_rng(0), np.repeat(np.arange(count), 60), 0
    for _ in range(300):
        right = rng.random(len(groups)) < rng.beta(8, 2, count)[groups]
        outcome = outcome_of(rng.integers(2, size=len(groups)), groups, right)
        low, high = outcome.accuracy_interval()
        covered += low <= 0.8 <= high
    assert covered / 300 > 0.92
    assert outcome.interval("log_loss") is None


@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_the_unit_of_the_weights_changes_no_score(unit):
    rng = np.random.default_rng(0)
    plain = outcome_of(rng.integers(2, size=50), np.arange(50), rng.random(50) < 0.8)
    scaled = replace(plain, weights=unit * plain.weights)
    assert list(map(scaled.score, METRICS)) == pytest.approx(list(map(plain.score, METRICS)))


@pytest.mark.parametrize(("classes", "count", "held"), [(2, 4, 1), (11, 15, 3), (26, 30, 6)])
def test_groups_that_mix_the_classes_are_all_tested(classes, count, held):
    rng = np.random.default_rng(0)
    codes, groups = rng.integers(classes, size=900), rng.integers(count, size=900)
    examples = Examples(Dataset([], 900), codes, np.ones(900), groups, codes)
    assert sorted(np.concatenate([s.test for s in folds(examples, 5, rng)])) == list(range(900))
    ((train, test),) = holdout(examples, 0.2, rng)
    assert (len(set(groups[test])), len(set(groups[train]))) == (held, count - held)
