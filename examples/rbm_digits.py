"""A restricted Boltzmann machine learns what digits look like, and draws new ones."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

from separatrix import BernoulliRBM, plot

X = (load_digits().data > 7).astype(float)
rbm = BernoulliRBM(36, learning_rate=0.05, batch_size=100, n_iter=400, random_state=0).fit(X)
samples = rbm.sample(36, random_state=0)


def show(ax, rows, title):
    tiles = np.pad(rows.reshape(6, 6, 8, 8), [(0, 0), (0, 0), (1, 1), (1, 1)])
    ax.imshow(np.block([list(line) for line in tiles]), "Greys", interpolation="nearest")
    ax.set_title(title)
    ax.set_axis_off()


figure, axes = plt.subplots(1, 3, figsize=(10, 3.5), layout="constrained")
show(axes[0], X[:36], "Training digits")
plot.weights(rbm, shape=(8, 8), ax=axes[1]).set_title("The 36 hidden units")
show(axes[2], samples, "Samples from the model")
plt.show()
