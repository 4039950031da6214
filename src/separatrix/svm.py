"""Our classes that `sklearn.svm` also has, so that only an import need change."""

from separatrix import SVC, SVR, LinearSVC, OneClassSVM

__all__ = ["SVC", "SVR", "LinearSVC", "OneClassSVM"]
