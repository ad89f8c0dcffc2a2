"""Packages that a plain install leaves out."""

from importlib.util import find_spec

from plm.errors import InputError


def require(module: str, extra: str, purpose: str) -> None:
    """Refuse, with the install command, if `module` is missing. plm is installed from its own folder."""
    if not find_spec(module):
        raise InputError(f"{purpose} needs {module}; in plm's source folder, run: pip install '.[{extra}]'")
