"""The names of methods and settings, which the command line needs without scikit-learn."""

CLASSICAL = ("knn", "svm", "forest", "adaboost")
DISTANCES = ("euclidean", "mahalanobis", "manhattan", "chebyshev")
PREPARATIONS = ("raw", "crop", "gaussian", "median", "wavelet", "crop+gaussian", "crop+median", "crop+wavelet")


def steps_of(preparation: str) -> tuple[bool, str]:
    """Whether one of `PREPARATIONS` crops, and its filter."""
    last = preparation.rpartition("+")[2]
    return preparation.startswith("crop"), "none" if last in ("raw", "crop") else last
