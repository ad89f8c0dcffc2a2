"""Blocks as a web page that can be sent to anyone, and a private folder that completes it.

The page holds its own style, script and charts. Whatever quotes or plays a speaker is in the folder, as
one script, since a browser lets a page that is opened from disk read no other kind of data.
"""

import base64
import hashlib
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plm.files.atomic import atomic_folder, atomic_write
from plm.report.blocks import Block, Panels, is_private, pieces
from plm.report.charts import draw
from plm.report.options import PRIVATE

if TYPE_CHECKING:
    import jinja2

SPEECH = "speech.js"  # in the private folder

_TEMPLATES = ("page.html", "macros.html", "speech.js.jinja", "page.css", "page.js")


def templates() -> dict[str, str]:
    return {name: files(__package__).joinpath(name).read_text("utf-8") for name in _TEMPLATES}


def write_page(path: Path, title: str, blocks: Iterable[Block], *, private_title: str = "") -> None:
    """Write the page and, if any block is private, the folder beside it.

    `private_title` takes the place of `title` where the page finds that folder.
    """
    sources, blocks = templates(), [block for block in blocks if block]
    environment = _environment(sources)

    def render(template: str, **values: Any) -> bytes:
        return environment.get_template(template).render(values).encode(errors="backslashreplace")

    items = [item for block in blocks for item in (block.items if isinstance(block, Panels) else [block])]
    key = ""
    if private := [item for item in items if is_private(item)]:
        speech = render("speech.js.jinja", title=private_title or title, blocks=private)
        # The key ties the folder to this page, and is the nonce that lets its script run. No text in either
        # can foresee it.
        key = hashlib.sha256(speech).hexdigest()
        with atomic_folder(path.with_name(PRIVATE), marker=SPEECH) as folder:
            (folder / SPEECH).write_bytes(speech + f'window.speech.key = "{key}";\n'.encode())
    page = render(
        "page.html",
        title=title,
        blocks=blocks,
        draw=draw,
        style=sources["page.css"],
        script=sources["page.js"],
        script_hash=base64.b64encode(hashlib.sha256(sources["page.js"].encode()).digest()).decode(),
        key=key,
        folder=PRIVATE,
        speech_file=SPEECH,
    )
    with atomic_write(path, binary=True) as file:
        file.write(page)


def _environment(sources: dict[str, str]) -> "jinja2.Environment":
    import jinja2  # here, since most stages write no page

    environment = jinja2.Environment(
        loader=jinja2.DictLoader(sources),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters |= {"pieces": pieces, "kind": lambda block: type(block).__name__}
    environment.tests["private"] = is_private
    return environment
