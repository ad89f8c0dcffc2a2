"""Packages that an install may leave out. plm is not on PyPI, so it is installed from its own folder."""

import sys
from importlib.util import find_spec

from plm.errors import InputError

_INSTALL = "in plm's source folder, run:"
EXTRAS = {
    "onnx": "pip install '.[onnx]'",
    "snips": "pip install '.[snips]'",
    "torchaudio": "pip install '.[torchaudio]'",
    "kenlm": "local/install_kenlm.sh",
}


def require(module: str, extra: str, purpose: str) -> None:
    """Refuse, with the install command, if `module` of an extra is missing."""
    if not find_spec(module):
        raise InputError(f"{purpose} needs {module}; {_INSTALL} {EXTRAS[extra]}")


def left_out(error: ModuleNotFoundError) -> str:
    """Word the message for a package that the light install lacks. If pip cannot mend `error`, raise it."""
    if not error.name or "." in error.name or error.name in sys.stdlib_module_names:
        raise error
    return f"this needs {error.name}, which is not installed; {_INSTALL} pip install ."
