"""The fixed list of classes that a model file may hold."""

from typing import Any

from separatrix._formats.model_file.forms import Form, Record, class_at
from separatrix._formats.model_file.patterns import is_count, require_known
from separatrix._models.boltzmann import forms as boltzmann_forms
from separatrix._models.generative import forms as generative_forms
from separatrix._models.kernel.svc import forms as svc_forms
from separatrix._models.linear import hyperplane_forms, linear_forms
from separatrix._models.neural import forms as network_forms
from separatrix._models.pipeline import forms as basis_forms
from separatrix._training import table_forms

FORMS: dict[str, Form] = {
    "Certificate": Record(
        "separatrix._core.certificate:Certificate",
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
