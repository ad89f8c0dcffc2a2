"""Writes the least that is an .xlsx file."""

import datetime
import zipfile
from xml.sax.saxutils import escape

_SCHEMAS = "http://schemas.openxmlformats.org"
_LINKS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_STYLES = (
    '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="16"/><xf numFmtId="20"/></cellXfs></styleSheet>'
)


def _cell(name, value):
    """A pair is a formula and its value."""
    if isinstance(value, tuple):
        formula, result = value
        kind = "" if result is None else ' t="e"' if result.startswith("#") else ' t="str"'
        return f'<c r="{name}"{kind}><f>{escape(formula)}</f><v>{result or ""}</v></c>'
    if isinstance(value, str):
        return f'<c r="{name}" t="inlineStr"><is><t>{escape(value)}</t></is></c>' if value else ""
    if isinstance(value, datetime.date):
        return f'<c r="{name}" s="1"><v>{(value - datetime.date(1899, 12, 30)).days}</v></c>'
    if isinstance(value, datetime.time):
        return f'<c r="{name}" s="2"><v>{(60 * value.hour + value.minute) / 1440}</v></c>'
    return f'<c r="{name}"><v>{value}</v></c>'


def _links(kind, targets):
    links = (
        f'<Relationship Id="r{i}" Type="{_LINKS}/{kind}" Target="{target}"/>'
        for i, target in enumerate(targets)
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{"".join(links)}</Relationships>'


def write_workbook(path, hidden=(), **sheets):
    names = "".join(
        f'<sheet name="{name}" sheetId="{i + 1}" r:id="r{i}" state="{state}"/>'
        for i, name in enumerate(sheets)
        for state in ["hidden" if name in hidden else "visible"]
    )
    targets = [f"worksheets/{i}.xml" for i in range(len(sheets))]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_rels/.rels", _links("officeDocument", ["xl/workbook.xml"]))
        archive.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="{_LINKS}"><sheets>{names}</sheets></workbook>'
        )
        archive.writestr("xl/_rels/workbook.xml.rels", _links("worksheet", targets))
        archive.writestr("xl/styles.xml", _STYLES)
        for target, rows in zip(targets, sheets.values(), strict=True):
            data = "".join(
                f'<row r="{n}">{"".join(_cell(f"{chr(65 + i)}{n}", x) for i, x in enumerate(row))}</row>'
                for n, row in enumerate(rows, 1)
            )
            archive.writestr(f"xl/{target}", f"<worksheet><sheetData>{data}</sheetData></worksheet>")
    return path
