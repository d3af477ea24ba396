"""The cells of xls, ods and Excel XML workbooks, read in a process of limited memory.

A tiny workbook can claim billions of cells.
"""

import io
import json
import resource
import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple
from xml.etree.ElementTree import Element

import xlrd
from defusedxml.ElementTree import fromstring

MAX_MEMORY = 512 * 2**20
MAX_SECONDS = 30  # of processor time

OFFICE, STYLE, TABLE, TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "style", "table", "text")
)
EXCEL = "{urn:schemas-microsoft-com:office:spreadsheet}"


class Patch(NamedTuple):
    """A cell, or the cells over which it is merged or repeated."""

    text: str | None  # None for a formula that was saved without its result
    top: int  # from 0, as is left
    left: int
    height: int = 1
    width: int = 1


Sheets = Iterator[tuple[str, list[Patch]]]


def shown(value: object, number_format: str = "") -> str:
    """A cell as text, with the padded zeros or the percent sign of its format, but unrounded."""
    if value is None:
        return ""
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    if number_format.endswith(("0%", "Percent")):
        return f"{value * 100:.12g}%"
    if abs(value) < 1e17 and value == int(value):
        return str(int(value)).zfill(len(number_format) if set(number_format) == {"0"} else 0)
    return f"{value:.15g}"


def _xls(content: bytes) -> Sheets:
    book = xlrd.open_workbook(
        file_contents=content, formatting_info=True, ragged_rows=True, logfile=sys.stderr
    )
    for sheet in book.sheets():
        if not sheet.visibility:  # which is 0 unless it is hidden
            yield sheet.name, list(_xls_patches(sheet))


def _xls_patches(sheet: xlrd.sheet.Sheet) -> Iterator[Patch]:
    ends = {(top, left): (bottom, right) for top, bottom, left, right in sheet.merged_cells}
    for top, row in enumerate(sheet.get_rows()):
        for left, cell in enumerate(row):
            if text := _xls_text(cell, sheet.book):
                bottom, right = ends.get((top, left), (top + 1, left + 1))
                yield Patch(text, top, left, bottom - top, right - left)


def _xls_text(cell: xlrd.sheet.Cell, book: xlrd.Book) -> str:
    match cell.ctype:
        case xlrd.XL_CELL_NUMBER:
            style = book.format_map[book.xf_list[cell.xf_index].format_key]
            return shown(cell.value, style.format_str or "")
        case xlrd.XL_CELL_DATE:
            moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
            return shown(moment if cell.value >= 1 else moment.time())
        case xlrd.XL_CELL_BOOLEAN:
            return shown(bool(cell.value))
        case xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
    return cell.value


def _ods(content: bytes) -> Sheets:
    """Read here because calamine drops an ods file's merged cells, padded zeros and percentages."""
    root = fromstring(zipfile.ZipFile(io.BytesIO(content)).read("content.xml"))
    hidden = {
        style.get(f"{STYLE}name")
        for style in root.iter(f"{STYLE}style")
        if any(part.get(f"{TABLE}display") == "false" for part in style)
    }
    for table in root.iter(f"{TABLE}table"):
        if table.get(f"{TABLE}style-name", "") not in hidden:
            yield table.get(f"{TABLE}name", "Sheet"), list(_ods_patches(table))


def _ods_patches(table: Element) -> Iterator[Patch]:
    top = 0
    for row in table.iter(f"{TABLE}table-row"):
        left, rows = 0, _count(row, f"{TABLE}number-rows-repeated")
        for cell in row:
            columns = _count(cell, f"{TABLE}number-columns-repeated")
            if cell.tag == f"{TABLE}table-cell" and (text := _ods_text(cell)) != "":
                height = rows * _count(cell, f"{TABLE}number-rows-spanned")
                width = columns * _count(cell, f"{TABLE}number-columns-spanned")
                yield Patch(text, top, left, height, width)
            left += columns
        top += rows


def _ods_text(cell: Element) -> str | None:
    for space in cell.iter(f"{TEXT}s"):
        space.text = " " * _count(space, f"{TEXT}c")
    lines = cell.findall(f"{TEXT}p")
    text = "\n".join("".join(line.itertext()) for line in lines)
    kind, value = cell.get(f"{OFFICE}value-type"), cell.get(f"{OFFICE}value")
    if cell.get(f"{TABLE}formula"):
        if not (lines or kind):
            return None
        if text.startswith(("#", "Err:")):
            return text if text.startswith("#") else "#VALUE!"
    if value and kind in ("float", "percentage"):
        padding = "0" * len(text) if text.isdecimal() else ""
        return shown(float(value), "0%" if kind == "percentage" else padding)
    return text or cell.get(f"{OFFICE}string-value", "")


def _excel_xml(content: bytes) -> Sheets:
    root = fromstring(content)
    formats = {
        style.get(f"{EXCEL}ID", ""): number.get(f"{EXCEL}Format", "")
        for style in root.iter(f"{EXCEL}Style")
        for number in style.iter(f"{EXCEL}NumberFormat")
    }
    for sheet in root.iter(f"{EXCEL}Worksheet"):
        if "Hidden" not in sheet.findtext("{*}WorksheetOptions/{*}Visible", ""):
            yield sheet.get(f"{EXCEL}Name", "Sheet"), list(_excel_xml_patches(sheet, formats))


def _excel_xml_patches(sheet: Element, formats: dict[str, str]) -> Iterator[Patch]:
    number = 0
    for row in sheet.iter(f"{EXCEL}Row"):
        number, column = _count(row, f"{EXCEL}Index", number + 1), 0
        for cell in row.iter(f"{EXCEL}Cell"):
            column = _count(cell, f"{EXCEL}Index", column + 1)
            down, across = (_count(cell, f"{EXCEL}Merge{way}", 0) for way in ("Down", "Across"))
            if (data := cell.find(f"{EXCEL}Data")) is not None:
                text = "".join(data.itertext())
                if text and data.get(f"{EXCEL}Type") == "Number":
                    text = shown(float(text), formats.get(cell.get(f"{EXCEL}StyleID", ""), ""))
                yield Patch(text, number - 1, column - 1, down + 1, across + 1)
            elif cell.get(f"{EXCEL}Formula"):
                yield Patch(None, number - 1, column - 1)
            column += across
        number += _count(row, f"{EXCEL}Span", 0)


def _count(element: Element, attribute: str, default: int = 1) -> int:
    if (count := int(element.get(attribute, default))) < min(default, 1):
        raise ValueError(f"{attribute} is {count}")
    return count


READERS: dict[str, Callable[[bytes], Sheets]] = {"xls": _xls, "ods": _ods, "XML": _excel_xml}


def main() -> None:
    for what, limit in (
        (resource.RLIMIT_AS, MAX_MEMORY),
        (resource.RLIMIT_CPU, MAX_SECONDS),
        (resource.RLIMIT_CORE, 0),
    ):
        with suppress(ValueError):  # a lower limit is already in force
            resource.setrlimit(what, (limit, limit))
    print(json.dumps(list(READERS[sys.argv[1]](sys.stdin.buffer.read()))))


if __name__ == "__main__":
    main()
