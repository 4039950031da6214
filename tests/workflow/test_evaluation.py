import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from separatrix._tables.dataset import Dataset
from separatrix._workflow.evaluation import Outcome, describe
from separatrix._workflow.examples import Examples
from separatrix._workflow.splits import folds, holdout


def test_scores_agree_with_scikit_learn_and_scipy():
    rng = np.random.default_rng(0)
    p, y = rng.dirichlet(np.ones(3), 200), rng.integers(3, size=200)
    guess = p.argmax(axis=1)
    found = describe(Outcome(y, np.ones(200), np.arange(200), guess, p), np.array(["a", "b", "c"]))
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(y, guess))
    assert found["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(y, guess))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(y, p))
    assert found["f1"] == pytest.approx(metrics.f1_score(y, guess, average="macro"))
    assert found["roc_auc"] == pytest.approx(metrics.roc_auc_score(y, p, multi_class="ovr"))
    assert found["confusion"] == metrics.confusion_matrix(y, guess).tolist()
    precision, recall, _, _ = metrics.precision_recall_fscore_support(y, guess)
    assert [c["precision"] for c in found["classes"]] == pytest.approx(precision)
    assert [c["recall"] for c in found["classes"]] == pytest.approx(recall)
    interval = binomtest(int((y == guess).sum()), 200).proportion_ci(method="wilson")
    assert found["accuracy_interval"] == pytest.approx(list(interval))


def test_splits_are_stratified_and_keep_groups_whole():
    groups = np.repeat(np.arange(101), 2)
    codes = np.repeat([0] * 80 + [1] * 20 + [2], 2)
    examples = Examples(Dataset([], [], len(codes)), codes, np.ones(len(codes)), groups)
    rng = np.random.default_rng(0)
    five = folds(examples, 5, rng)
    assert sorted(np.concatenate([split.test for split in five])) == list(range(200))
    for train, test in [*five, *holdout(examples, 0.2, rng)]:
        assert np.bincount(codes[test], minlength=3).tolist() == [32, 8, 0]
        assert not set(groups[train]) & set(groups[test])
        assert len(train) + len(test) == len(codes)
