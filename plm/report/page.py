"""Blocks as one web page, which holds its own style, script, charts and audio."""

import base64
import hashlib
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path

from plm.files.atomic import atomic_write
from plm.report.blocks import Block, pieces
from plm.report.charts import draw


def templates() -> dict[str, str]:
    folder = files(__package__)
    return {name: folder.joinpath(name).read_text("utf-8") for name in ("page.html", "page.css", "page.js")}


def write_page(path: Path, title: str, blocks: Iterable[Block]) -> None:
    import jinja2  # here, since most stages write no page

    sources = templates()
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters |= {"pieces": pieces, "kind": lambda block: type(block).__name__}
    parts = environment.from_string(sources["page.html"]).generate(
        title=title,
        blocks=[block for block in blocks if block],
        draw=draw,
        style=sources["page.css"],
        script=sources["page.js"],
        # The browser runs this script and no other, and fetches nothing.
        script_hash=base64.b64encode(hashlib.sha256(sources["page.js"].encode()).digest()).decode(),
    )
    with atomic_write(path, binary=True) as file:
        file.writelines(part.encode(errors="backslashreplace") for part in parts)
