"""What the pages point at exists."""

import ast
import re

import pytest

import usfgw_jax as uf
from tests.docs.manual import PAGES, ROOT

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@each_page
def test_the_names_and_scripts_that_it_mentions_exist(page):
    text = page.read_text("utf-8")
    assert set(re.findall(r"\buf\.(\w+)", text)) <= set(uf.__all__)
    for module in re.findall(r"python -m ((?:experiments|data_prep)(?:\.[a-z_\d]+)+)", text):
        path = ROOT / module.replace(".", "/")
        assert path.with_suffix(".py").exists() or (path / "__main__.py").exists(), module


def test_the_readme_links_to_every_page():
    linked = re.findall(r"^\| \[.*?\]\((.*?)\)", PAGES[0].read_text("utf-8"), re.MULTILINE)
    assert {ROOT / path for path in linked} == set(PAGES[1:])


def test_imports_point_down_the_table_of_the_architecture_page():
    table = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    packages = re.findall(r"^\| `(\w+)` \|", table, re.MULTILINE)
    assert set(packages) == {path.parent.name for path in ROOT.glob("usfgw_jax/*/__init__.py")}
    for place, package in enumerate(packages):
        above = tuple(f"usfgw_jax.{name}" for name in packages[:place])
        for path in ROOT.glob(f"usfgw_jax/{package}/**/*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.ImportFrom):
                    assert not node.module.startswith(above), f"{path} imports {node.module}"
