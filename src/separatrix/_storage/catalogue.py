"""The fixed list of classes that a model file may hold."""

from typing import Any

from separatrix._storage import svc_forms, table_forms
from separatrix._storage.forms import Form, Invalid, Record, require

_STATUSES = ("optimal", "stationary", "trained", "stopped")

FORMS: dict[str, Form] = {
    "Certificate": Record(
        "separatrix._certificate:Certificate",
        {
            "status": str,
            "objective": float,
            "gap": (float, type(None)),
            "residual": float,
            "iterations": int,
            "seconds": float,
        },
        lambda certificate: require(certificate.status in _STATUSES, "the certificate"),
    ),
    **svc_forms.FORMS,
    **table_forms.FORMS,
}
_NAMES = {form.home: name for name, form in FORMS.items()}


def form_of(value: Any) -> tuple[str, Form] | None:
    """Return the name and form of exactly this class. A subclass may hold more than they tell."""
    name = _NAMES.get(f"{type(value).__module__}:{type(value).__qualname__}")
    return None if name is None else (name, FORMS[name])


def form_named(name: str) -> Form:
    if name not in FORMS:
        raise Invalid(f"it holds a {name!r}, which this version of Separatrix does not know")
    return FORMS[name]
