"""The digest of the code that a task runs: one module of plm, and all that it imports from plm."""

import ast
import hashlib
import importlib.util
from functools import cache
from pathlib import Path

from plm.tasks.digests import Memo, digest_of

_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def code_digest(module: str, memo: Memo) -> str:
    """Comments, docstrings and layout do not count. No module is imported to find it."""
    digests: dict[str, str] = {}
    waiting = {module}
    while waiting:
        name = waiting.pop()
        if (source := _source(name)) is not None:
            digests[name], *imports = _remembered(name, source, memo)
            waiting |= set(imports) - digests.keys()
    if not digests:  # a user's own function, which only its task's inputs and options describe
        return module
    return digest_of(sorted(digests.values()))


def _remembered(module: str, source: bytes, memo: Memo) -> list[str]:
    """The module's digest and its imports. Parsing all of plm would take a second at every stage."""
    text = hashlib.sha256(source).hexdigest()
    if len(row := memo.get(module)) < 2 or row[0] != text:
        memo.put(module, row := [text, *_parsed(module, source)])
    return row[1:]


@cache
def _source(module: str) -> bytes | None:
    """None for a package, for what is not plm's, and for a name that is no module."""
    top, *parts = module.split(".")
    path = Path(__file__).parents[1].joinpath(*parts).with_suffix(".py")
    return path.read_bytes() if top == "plm" and parts and path.is_file() else None


@cache
def _parsed(module: str, source: bytes) -> list[str]:
    tree, imports = ast.parse(source), set()
    for node in ast.walk(tree):
        if isinstance(node, _DOCUMENTED) and ast.get_docstring(node, clean=False) is not None:
            del node.body[0]
        elif isinstance(node, ast.Import):
            imports |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            parent = importlib.util.resolve_name(
                "." * node.level + (node.module or ""), module.rpartition(".")[0]
            )
            imports |= {parent, *(f"{parent}.{alias.name}" for alias in node.names)}
    return [digest_of(ast.dump(tree)), *sorted(name for name in imports if _source(name) is not None)]
