"""The mathematics needs nothing that reads files or knows of devices and hosts."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import usfgw_jax

PACKAGE = Path(usfgw_jax.__file__).parent


def is_pure(module):
    """Nor may they reach host code by way of any other part of the package."""
    parts = module.split(".")[1:]
    return parts[:1] in (["errors"], ["transport"], ["models"], ["alignment"]) and (
        "pipeline" not in parts
    )


def imports(path, module):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            yield from (f"{base}.{alias.name}" for alias in node.names)


def test_pure_modules_import_only_pure_ones():
    modules = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path
        for path in PACKAGE.rglob("*.py")
    }
    pure = list(filter(is_pure, modules))
    assert {"usfgw_jax.alignment.warm_start.rounds", "usfgw_jax.transport.methods.loop"} < set(pure)
    for module in pure:
        for name in imports(modules[module], module):
            assert not name.startswith("usfgw_jax") or is_pure(name), f"{module} imports {name}"
