"""docs/api.md says what the docstrings say, and they say enough."""

import inspect
import re
from dataclasses import fields

import pytest

import usfgw_jax as uf
from docs.generate_api import PAGE, reference


def test_the_page_is_up_to_date():
    assert PAGE.read_text("utf-8") == reference(), "run: python -m docs.generate_api"


@pytest.mark.parametrize("name", uf.__all__)
def test_a_public_name_has_an_example_and_explains_its_arguments(name):
    value = getattr(uf, name)
    entries = re.findall(r"^ +([*\w]+(?:, [*\w]+)*):", value.__doc__, re.MULTILINE)
    explained = set(re.findall(r"\w+", " ".join(entries)))
    assert ">>> " in value.__doc__
    if not inspect.isclass(value):
        assert set(inspect.signature(value).parameters) <= explained


@pytest.mark.parametrize("settings", [uf.Config, uf.RetrievalConfig])
def test_help_explains_every_setting(settings):
    explained = set(re.findall(r"^ +(\w+):", settings.__doc__, re.MULTILINE))
    assert {field.name for field in fields(settings)} <= explained
