"""The fixed list of classes that a model file may hold."""

from typing import Any

from separatrix._storage import (
    basis_forms,
    boltzmann_forms,
    generative_forms,
    hyperplane_forms,
    linear_forms,
    network_forms,
    svc_forms,
    table_forms,
)
from separatrix._storage.forms import Form, Record, class_at
from separatrix._storage.patterns import is_count, require_known

FORMS: dict[str, Form] = {
    "Certificate": Record(
        "separatrix._certificate:Certificate",
        {
            "status": {"optimal", "stationary", "trained", "stopped"},
            "objective": float,
            "gap": (float, None),
            "residual": float,
            "iterations": is_count,
            "seconds": float,
        },
    ),
    **svc_forms.FORMS,
    **linear_forms.FORMS,
    **generative_forms.FORMS,
    **hyperplane_forms.FORMS,
    **network_forms.FORMS,
    **boltzmann_forms.FORMS,
    **basis_forms.FORMS,
    **table_forms.FORMS,
}
_NAMES = {form.home.split(":")[1]: name for name, form in FORMS.items()}


def form_of(value: Any) -> tuple[str, Form] | None:
    """Return the name and form of exactly this class. A subclass may hold more than they tell."""
    name = _NAMES.get(type(value).__name__)
    if name is None or class_at(FORMS[name].home) is not type(value):
        return None
    return name, FORMS[name]


def form_named(name: str) -> Form:
    require_known([name], FORMS, "class")
    return FORMS[name]
