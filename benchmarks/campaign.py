"""The steps of the scale benchmark for a campaign.

Compounds are screened in runs of 10,000, at one dose in duplicate, with one field a well. One in
twenty is active, and those are retested at eight doses in a last run.
"""

import numpy as np

from benchmarks.stored import WELLS, finish, register_run, seed, store_features
from oddwell.results.campaign import campaign_of
from oddwell.results.export import export_compounds
from oddwell.results.report.writing import write_report
from tests.support.lab import ASSAY, write_table

COMPOUNDS_A_RUN, ACTIVE_EVERY = 10_000, 20
DOSES = 30 / 3.0 ** np.arange(8)


def prepare(ledger, compounds):
    seed(ledger)
    for first in range(0, compounds, COMPOUNDS_A_RUN):
        own = range(first, min(first + COMPOUNDS_A_RUN, compounds))
        _screen(ledger, f"primary-{first}", [(number, 10) for number in (*own, *own)])
    actives = range(0, compounds, ACTIVE_EVERY)
    _screen(ledger, "retest", [(number, dose) for number in actives for dose in DOSES])


def _screen(ledger, name, treatments):
    rows, kinds, shares, waiting = [], [], [], treatments[::-1]
    while waiting:
        plate = f"plate{len(rows) // len(WELLS)}"
        for well in WELLS:
            number, dose = waiting.pop() if waiting and 0 < well.column < 23 else (None, "")
            compound = "DMSO" if number is None else f"compound {number}"
            rows.append({"plate": plate, "well": well.name, "compound": compound, "uM": dose})
            is_active = number is not None and number % ACTIVE_EVERY == 0
            kinds.append(1 + number % 3 if is_active else 0)
            shares.append(dose / (dose + 0.5) if is_active else 0)
    write_table(ledger.settings.home / f"{name}.csv", rows)
    register_run(ledger, name, len(rows), sites=1)
    store_features(ledger, name, np.array(kinds), np.array(shares))
    finish(ledger, name)


def export_csv(ledger, compounds):
    assert (
        export_compounds(campaign_of(ledger, ASSAY), ledger.settings.home / "out.csv") > compounds
    )


def export_workbook(ledger, compounds):
    export_compounds(campaign_of(ledger, ASSAY), ledger.settings.home / "out.xlsx")


def report(ledger, compounds):
    write_report(campaign_of(ledger, ASSAY), ledger.settings.home / "report.html")
