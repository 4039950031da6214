"""The hyperparameters that `train` tunes for `SVC`."""

from separatrix._models.kernel.search import svm_space
from separatrix._models.kernel.svc.path import scores_on_C_path
from separatrix._models.search import log_axis

SPACE = svm_space(scores_on_C_path, C=log_axis(4, 4, -4, 6))
