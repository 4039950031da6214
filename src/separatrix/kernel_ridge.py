"""Our classes that `sklearn.kernel_ridge` also has, so that only an import need change."""

from separatrix import KernelRidge

__all__ = ["KernelRidge"]
