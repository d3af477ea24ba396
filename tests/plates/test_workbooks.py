"""The xls files were written with xlwt."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import pytest

from oddwell.errors import InputError
from oddwell.plates.maps.platemap import Treatment, read_platemap
from tests.plates.test_platemap import wells

XLS = Path(__file__).with_name("workbooks")
SPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for name in ("office", "style", "table", "text")
)


def cell(text="", more=""):
    return f"<table:table-cell {more}>{text and f'<text:p>{text}</text:p>'}</table:table-cell>"


def row(*cells, repeats=1):
    start = f'<table:table-row table:number-rows-repeated="{repeats}">'
    return f"{start}{''.join(cells)}</table:table-row>"


def across(count):
    return f'table:number-columns-repeated="{count}"'


def number(value, kind="float"):
    return f'office:value-type="{kind}" office:value="{value}"'


HEADER = row(cell("well"), cell("compound"), cell("dose"))


def ods(path, *rows):
    content = f"""<office:document-content {SPACES}>
<style:style style:name="off"><style:table-properties table:display="false"/></style:style>
<table:table table:name="Map">{"".join(rows)}</table:table>
<table:table table:name="Old" table:style-name="off">{HEADER}{row(cell("H1"), cell("x"))}
</table:table></office:document-content>"""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("content.xml", content)
    return path


def excel_xml(path, **sheets):
    body = "".join(
        f'<Worksheet ss:Name="{name}"><Table>{rows}</Table></Worksheet>'
        for name, rows in sheets.items()
    )
    space = '"urn:schemas-microsoft-com:office:spreadsheet"'
    path.write_text(f"""<?xml version="1.0"?><Workbook xmlns={space} xmlns:ss={space}>
<Styles><Style ss:ID="z"><NumberFormat ss:Format="000"/></Style></Styles>{body}</Workbook>""")
    return path


def data(text, more="", kind="String"):
    return f'<Cell {more}><Data ss:Type="{kind}">{text}</Data></Cell>'


def test_xls_with_merged_cells_and_a_hidden_sheet():
    assert wells(XLS / "map.xls") == {
        "A01": Treatment("café", 0.5, "µM"),
        "A02": Treatment("café", 10, "µM"),
        "A03": Treatment("DMSO", role="negative"),
        "A04": Treatment("1234", 1, "µM"),
    }


def test_xls_numbers_keep_their_padded_zeros_and_percent_signs():
    platemap = read_platemap(XLS / "formats.xls")
    assert list(platemap.wells("00123").values()) == [
        Treatment("007", 0.5, "%", extra={"sown": "2026-03-04", "checked": "True"}),
        Treatment("7", 1, "%"),
    ]
    assert platemap.plates == ["00123"]


def test_ods_is_read_as_it_is_shown(tmp_path):
    comment = "<office:annotation><text:p>old lot</text:p></office:annotation><text:p>"
    path = ods(
        tmp_path / "a.ods",
        HEADER,
        row(
            cell("A1"),
            cell("007", number(7) + ' table:number-rows-spanned="2"'),
            cell("0.33", number(0.3333)),
        ),
        row(cell("A2"), "<table:covered-table-cell/>", cell("3<text:s/>µM")),
        row(
            cell("A3"),
            cell("DMSO").replace("<text:p>", comment),
            cell("0,5 %", number(0.005, "percentage")),
        ),
        row(cell("A4"), cell("5", number(5) + " " + across(2)), cell(more=across(16381))),
        row(cell(more=across(16384)), repeats=1048571),  # as LibreOffice ends a formatted sheet
    )
    assert wells(path) == {
        "A01": Treatment("007", 0.3333),
        "A02": Treatment("007", 3, "µM"),
        "A03": Treatment("DMSO", 0.5, "%", "negative"),
        "A04": Treatment("5", 5),
    }


@pytest.mark.parametrize(
    ("text", "message"), [("", "row 2, column 2 has no result"), ("Err:502", "spreadsheet error")]
)
def test_a_broken_formula_in_ods_is_not_a_solvent_well(tmp_path, text, message):
    path = ods(tmp_path / "a.ods", HEADER, row(cell("A1"), cell(text, 'table:formula="of:=[.Z1]"')))
    with pytest.raises(InputError, match=message):
        read_platemap(path)


def test_excel_xml_as_the_d300_writes_it(tmp_path):
    headers = ("Dispensed&#10;well", "Cassette", "Fluid name", "Dispensed concentration")
    name = data(7, 'ss:Index="3" ss:StyleID="z" ss:MergeDown="1"', "Number")
    doses = (data(dose, 'ss:Index="4"', "Number") for dose in (0.25, 4))
    path = excel_xml(
        tmp_path / "report.xml",
        Summary=f"<Row>{data('Protocol')}</Row>",
        Detail=f"<Row>{''.join(map(data, headers))}</Row>"
        f'<Row ss:Index="3">{data("B02")}{name}{next(doses)}</Row>'
        f"<Row>{data('B03')}{next(doses)}</Row>",
    )
    assert wells(path) == {"B02": Treatment("007", 0.25), "B03": Treatment("007", 4)}


UNDER_A_CAP = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
from oddwell.errors import InputError
from oddwell.plates.maps.platemap import read_platemap
for path in sys.argv[1:]:
    try:
        print(read_platemap(path))
    except InputError as error:
        print(error)
"""


def test_small_files_that_claim_huge_sheets_are_refused_under_a_memory_cap(tmp_path):
    far = row(cell(more=across(16383)), cell("x"))
    book = openpyxl.Workbook()
    book.active["XFD1048576"] = "x"
    book.save(tmp_path / "far.xlsx")
    (tmp_path / "cut.xls").write_bytes((XLS / "map.xls").read_bytes()[:900])
    last = f'<Row ss:Index="999999999">{data("x")}</Row>'
    expected = {
        ods(tmp_path / "a.ods", row(cell("x", across(10**9)), repeats=10**9)): "5,000,000 cells",
        ods(tmp_path / "b.ods", HEADER, row(cell(), repeats=10**6), far): "column 16,384",
        ods(tmp_path / "c.ods", HEADER, row(cell("A1"), repeats=10**6)): "merged or repeated",
        ods(tmp_path / "d.ods", row(cell(f'x<text:s text:c="{10**10}"/>'))): "512 MiB of memory",
        excel_xml(tmp_path / "far.xml", Map=last): "reaches row 999,999,999",
        XLS / "far-cell.xls": "reaches row 65,536",
        tmp_path / "cut.xls": "damaged",
        tmp_path / "far.xlsx": "5,000 columns",
    }
    done = subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP, *expected],
        capture_output=True,
        text=True,
        check=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # each thread reserves memory
    )
    for line, (path, words) in zip(done.stdout.splitlines(), expected.items(), strict=True):
        assert line.startswith(path.name) and words in line
