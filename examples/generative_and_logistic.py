"""On Gaussian classes, Bayes' rule and logistic regression come to the same weights."""

import matplotlib.pyplot as plt
import numpy as np

from separatrix import GenerativeClassifier, LogisticRegression

rng = np.random.default_rng(0)
covariance = np.array([[1.0, 0.5, 0.0], [0.5, 1.0, 0.3], [0.0, 0.3, 1.0]])
truth = np.array([1.6, -1.2, 0.5])  # Σ⁻¹ times the difference of the means
sizes = 50 * 2 ** np.arange(10)


def weights_by_size():
    """Return the generative and the logistic weights, as one sample grows."""
    y = np.arange(sizes[-1]) % 2
    X = rng.multivariate_normal(np.zeros(3), covariance, len(y)) + np.outer(y, covariance @ truth)
    models = GenerativeClassifier(), LogisticRegression(C=np.inf)
    return [[model.fit(X[:n], y[:n]).coef_[0] for n in sizes] for model in models]


generative, logistic = np.stack([weights_by_size() for _ in range(8)], axis=1)
distance = np.linalg.norm(generative - logistic, axis=2).mean(axis=0)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
bayes = left.plot(sizes, generative[0], "o-", color="C0", markersize=4)
likeliest = left.plot(sizes, logistic[0], "s--", color="C1", markersize=4)
true = left.hlines(truth, sizes[0], sizes[-1], "grey", ":")
left.legend([bayes[0], likeliest[0], true], ["generative", "logistic", "true"], ncols=3)
left.margins(y=0.2)
left.set(
    title="The three weights, as one sample grows", xscale="log", xlabel="rows", ylabel="weight"
)

right.loglog(sizes, distance, "o-", color="C2", label="mean of 8 samples")
right.set(title="The two fits meet", xlabel="rows", ylabel="distance between their weights")
right.legend()
plt.show()
