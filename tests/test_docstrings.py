"""Every exported name says what it is and what it takes, and its examples run."""

import doctest
import inspect
import re
from functools import cached_property
from importlib import import_module

import pytest
from pydantic import BaseModel

PACKAGES = [
    f"perceptlab.{name}"
    for name in ("stimuli", "circuits", "circuits.baselines", "circuits.extensions", "protocols")
]
METHODS = property, cached_property, classmethod, staticmethod


def exported():
    """Classes and functions. A type alias or a constant cannot have a docstring."""
    for package in map(import_module, PACKAGES):
        for name in package.__all__:
            thing = getattr(package, name)
            if inspect.isclass(thing) or inspect.isfunction(thing):
                yield pytest.param(thing, id=f"{package.__name__}.{name}")


def parameters_to_explain(thing):
    if inspect.isclass(thing) and issubclass(thing, BaseModel):
        declared = inspect.get_annotations(thing).keys() & thing.model_fields.keys()
        return [name for name in sorted(declared) if not thing.model_fields[name].description]
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return []
    return [name for name in inspect.signature(thing).parameters if not name.startswith("_")]


def public_methods(kind):
    """With the properties, and with those that it inherits from our classes."""
    for base in kind.__mro__:
        for name, member in vars(base).items():
            is_method = inspect.isfunction(member) or isinstance(member, METHODS)
            is_ours = base.__module__.startswith("perceptlab.") and not hasattr(BaseModel, name)
            if is_method and is_ours and not name.startswith("_"):
                yield name


def has_docstring(kind, method):
    """An override may rely on the docstring of the method that it replaces."""
    return any(getattr(base, method).__doc__ for base in kind.__mro__ if method in vars(base))


@pytest.mark.parametrize("thing", list(exported()))
def test_it_is_explained_with_its_parameters_and_methods(thing):
    docstring = thing.__doc__ or ""
    # Dataclasses and named tuples make one up from their signature.
    assert docstring and not docstring.startswith(f"{thing.__name__}(")
    words = re.findall(r"\w+", docstring)
    assert [name for name in parameters_to_explain(thing) if name not in words] == []
    if inspect.isclass(thing):
        assert [name for name in public_methods(thing) if not has_docstring(thing, name)] == []


@pytest.mark.parametrize("thing", list(exported()))
def test_its_examples_run(thing, tmp_path, monkeypatch):
    """An example may use its own name. It imports all others, as a reader would have to."""
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    for example in doctest.DocTestFinder().find(thing, globs={thing.__name__: thing}):
        assert runner.run(example).failed == 0
