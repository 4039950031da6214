"""The one-class SVM, which detects outliers."""
