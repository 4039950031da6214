"""The base class of our scikit-learn estimators."""

from typing import Any, Generic, TypeVar

from sklearn.base import BaseEstimator

from separatrix._core.certificate import Certificate
from separatrix._models.fitted import FittedModel
from separatrix._models.parameters import check_parameters

M = TypeVar("M", bound=FittedModel)


class CertifiedEstimator(BaseEstimator, Generic[M]):
    """Wraps a fitted model. It takes sparse input, and counts as fitted once it has a certificate.

    The fitted attributes are the state, as in scikit-learn, so a change to one takes effect.
    """

    _model_class: type[M]
    certificate_: Certificate

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "certificate_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def _model(self) -> M:
        """The fitted model that the attributes describe now. It shares their arrays."""
        return self._model_class.from_estimator(self)

    def _check_parameters(self) -> None:
        check_parameters(type(self).__name__, vars(self), self._model_class.RULES)

    def _begin_fit(self) -> None:
        """Check the arguments, and see that a fit that fails leaves no half-fitted model."""
        self._check_parameters()
        self.__dict__.pop("certificate_", None)
