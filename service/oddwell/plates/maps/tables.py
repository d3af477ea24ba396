"""Telling a plate map's long tables from its grids and dispensers' reports."""

from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from oddwell.plates.maps.columns import Columns
from oddwell.plates.maps.dispensed import add_up
from oddwell.plates.maps.entries import Entry, clear_image_columns, read_entries
from oddwell.plates.maps.grids import column_runs, grid_entries, read_grids
from oddwell.plates.maps.omissions import Remarks
from oddwell.plates.maps.sheets import MAX_TITLE_ROWS, Faults, Sheet, read_sheets
from oddwell.plates.maps.transfers import Report, lists_transfers


def read_tables(
    path: Path, max_bytes: int, faults: Faults, remarks: Remarks
) -> list[tuple[Columns, list[Entry]]]:
    """The file as long tables. Beside a report or a long table, the rest is taken to repeat it."""
    report = Report(faults)
    tables: list[tuple[Sheet, Columns, list[Entry]]] = []
    drawn: list[Sheet] = []
    for sheet in read_sheets(path, max_bytes):
        above = []
        for row in islice(sheet.rows, MAX_TITLE_ROWS):
            above.append(row)
            whole = replace(sheet, rows=chain(above, sheet.rows))
            if column_runs(row[1]):
                drawn.append(whole)
                break
            if (columns := Columns(row[1])).has_wells and len(set(row[1])) > 1:
                if lists_transfers(columns):
                    report.add(whole)
                elif entries := read_entries(sheet, columns, faults):
                    tables.append((sheet, columns, entries))
                break
    if transfers := report.transfers():
        remarks.doubts += [
            f"{sheet.where} went unread, since the workbook also holds a dispenser's report. "
            "Keep only one of the two in the file."
            for sheet, _, _ in tables
        ]
        return [add_up(path.name, transfers, faults, remarks)]
    if not tables:
        grids = [grid for sheet in drawn for grid in read_grids(sheet)]
        return [grid_entries(grids)] if grids else []
    remarks.notes += [f"{sheet.where} is passed over: a long table is read." for sheet in drawn]
    for sheet, columns, entries in tables:
        if "plate" not in columns and len(tables) > 1:
            entries[:] = [replace(entry, plate=sheet.name) for entry in entries]
        remarks.notes += clear_image_columns(sheet, columns, entries)
    return [(columns, entries) for _, columns, entries in tables]
