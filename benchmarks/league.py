"""The tables of the league: mixed columns, and then the target."""

import numpy as np

from benchmarks.datasets import Dataset, data_file

WITH_CLASSES = [
    *("adult", "bank", "spam", "credit", "loans", "cells", "remote_work", "email", "insurance"),
    *("satellite", "letter", "dna", "wine", "job_length", "election"),
]
# With more features than this, X stays sparse.
_WIDE = 1000


def load_league(name: str) -> Dataset:
    """Read a table with its numbers standardised and its text one-hot. The target is unchanged."""
    import polars as pl
    from scipy import sparse
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    files = (data_file(f"league/{name}-{part}.csv") for part in ("train", "test"))
    train, test = (pl.read_csv(file, infer_schema_length=None) for file in files)
    y, y_test = (frame.drop_in_place(frame.columns[-1]).to_numpy() for frame in (train, test))
    numbers = train.select(pl.selectors.numeric()).columns
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    ).fit(train)
    X, X_test = (sparse.csr_array(encoder.transform(frame)) for frame in (train, test))
    if X.shape[1] <= _WIDE:
        X, X_test = X.toarray(), X_test.toarray()
    return Dataset(X, np.asarray(y), X_test, np.asarray(y_test))
