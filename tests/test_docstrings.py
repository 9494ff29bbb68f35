"""Every exported function and class has a complete numpydoc docstring."""

import inspect
from dataclasses import dataclass, is_dataclass

import numpy as np
import pytest

import gemanrestore as gr

docscrape = pytest.importorskip("numpydoc.docscrape")
validation = pytest.importorskip("numpydoc.validate")

pytestmark = pytest.mark.slow

# A docstring; every parameter and no other, with type and description; the result; an example.
CHECKS = {"GL08", "PR01", "PR02", "PR04", "PR07", "RT01", "RT03", "EX01"}
PACKAGES = [gr] + [
    member
    for name in gr.__all__
    if inspect.ismodule(member := getattr(gr, name)) and hasattr(member, "__all__")
]


class RecordValidator(validation.Validator):
    """Accept the public fields of a dataclass or named tuple under Parameters or Attributes."""

    @property
    def signature_parameters(self):
        return tuple(name for name in super().signature_parameters if not name.startswith("_"))

    @property
    def doc_all_parameters(self):
        attributes = self._doc_parameters(["Attributes"])
        fields = {
            name: attributes[name] for name in self.signature_parameters if name in attributes
        }
        return fields | super().doc_all_parameters


def find_docstring_errors(member):
    is_record = is_dataclass(member) or hasattr(member, "_fields")
    validator_class = RecordValidator if is_record else validation.Validator
    docstring = docscrape.get_doc_object(member)
    report = validation.validate(docstring, lambda obj_name: validator_class(obj_name))
    # An array subclass inherits NumPy's constructor, whose parameters NumPy documents.
    checks = CHECKS - {"PR01"} if getattr(member, "__new__", None) is np.ndarray.__new__ else CHECKS
    return [(code, message) for code, message in report["errors"] if code in checks]


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.__name__)
def test_exported_docstrings_are_complete(package):
    members = {name: getattr(package, name) for name in package.__all__}
    errors = [
        f"{name}: {code} {message}"
        for name, member in members.items()
        if inspect.isclass(member) or inspect.isfunction(inspect.unwrap(member))
        for code, message in find_docstring_errors(member)
    ]
    assert not errors, "\n".join(errors)


def test_find_docstring_errors_reports_omissions():
    def add_one(value):
        """Add 1."""
        return value + 1

    @dataclass
    class Interval:
        """An interval.

        Attributes
        ----------
        start : float
        """

        start: float
        stop: float

    assert dict(find_docstring_errors(add_one)).keys() == {"PR01", "RT01", "EX01"}
    assert dict(find_docstring_errors(Interval)).keys() == {"PR01", "PR07", "EX01"}
