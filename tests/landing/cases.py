"""Parameters that several tests of landing share."""

import pytest


def first_and_stress(first, *others):
    """Parameters of which `make test` takes the first, and `make stress` the others."""
    return [first, *(pytest.param(each, marks=pytest.mark.stress) for each in others)]
