"""What one more small run costs, as the runs before it grow in number.

    python -m benchmarks.history [--runs 50 500 5000] [--postgres]

A run is a plate of 16 simulated fields with its map, a quarter of them new to the model. Earlier
runs are copies of one run's rows, each with content of its own. The next ones are really
submitted, screened and summed up, in a process that has loaded its code.
"""

import argparse
import io
import os
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from hashlib import blake2b
from itertools import count
from pathlib import Path

import numpy as np
from sqlalchemy import func, select

from benchmarks.baselines import apart
from benchmarks.servers import start_postgres
from benchmarks.stored import seed
from oddwell.cli.summaries import show_run
from oddwell.intake.submit import Request, submit
from oddwell.jobs.worker import WORKER_ENVIRONMENT, Worker
from oddwell.ledger import features, ids
from oddwell.ledger.columns import Base
from oddwell.ledger.database import Ledger, batches
from oddwell.ledger.lookup import find_run
from oddwell.review.regroup import regroup
from oddwell.settings import Settings
from tests.support.lab import ASSAY, NEW, TRAINED, drain, draw_plate, write_table

TIMED_RUNS = 7
# Each table of a run's rows, parents first, with the column and table that lead to them.
COPIED = {
    "runs": ("id", "runs"),
    "plates": ("run_id", "runs"),
    "wells": ("plate_id", "plates"),
    "features": ("id", "features"),
    "measures": ("features_id", "features"),
    "well_decisions": ("well_id", "wells"),
    "plate_results": ("plate_id", "plates"),
    **dict.fromkeys(("images", "decisions", "jobs"), ("run_id", "runs")),
    **{f"{of}_answers": ("run_id", "runs") for of in ("run", "plate", "well", "compound")},
}
POINTS_TO = {"run_id": "runs", "plate_id": "plates", "well_id": "wells", "image_id": "images"}
POINTS_TO |= {"features_id": "features"}


def small_run(home, number):
    folder = home / f"small{number}"
    wells = {one["well"] for one in draw_plate(folder, (*TRAINED, NEW), 2, seed=100 + number)}
    rows = [
        {"well": well, "compound": "DMSO" if well[0] == "A" else f"compound {well[0]}"}
        for well in sorted(wells)
    ]
    return Request(folder, ASSAY, "benchmark", platemap=write_table(home / "small.csv", rows))


def copy_run(ledger, name, numbers):
    """Add a copy of a finished run for each number, and group the review queue afresh."""
    tables, random = Base.metadata.tables, np.random.default_rng(numbers.start)
    with ledger.write() as session:
        own = {"runs": [find_run(session, name).id]}
        images = tables["images"].c
        read = select(images.features_id).where(images.run_id.in_(own["runs"]))
        own["features"], rows, fresh = session.scalars(read).all(), {}, {}
        for table, (column, parent) in COPIED.items():
            query = select(tables[table]).where(tables[table].c[column].in_(own[parent]))
            rows[table] = [dict(row) for row in session.execute(query).mappings()]
            if "id" in tables[table].c:
                own[table] = [row["id"] for row in rows[table]]
                fresh[table] = count(session.scalar(select(func.max(tables[table].c.id))) + 1)
        for part in batches(numbers, 200):
            new = {n: {t: {id_: next(fresh[t]) for id_ in own[t]} for t in fresh} for n in part}
            for table in filter(rows.get, COPIED):
                copies = [_copy(table, row, n, new[n], random) for n in part for row in rows[table]]
                session.execute(tables[table].insert(), copies)
        ids.spend_ids(session.connection(), {table: next(fresh[table]) for table in fresh})
    if ledger.engine.name == "postgresql":  # as autovacuum would have
        with ledger.engine.connect() as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")
    regroup(ledger, ASSAY)
    drain(ledger)


def _copy(table, row, number, new_ids, random):
    row = dict(row)
    for column, parent in (POINTS_TO | {"id": table}).items():
        if row.get(column):
            row[column] = new_ids[parent][row[column]]
    for column in {"digest", "fingerprint"} & set(row):
        row[column] = blake2b(f"{row[column]} {number}".encode(), digest_size=16).hexdigest()
    if table == "runs":
        row["name"] = f"earlier-{number}"
    if table == "features":
        vector = np.frombuffer(row["vector"], features.VECTOR)
        jittered = vector * random.normal(1, 0.05, len(vector))
        row["vector"] = jittered.astype(features.VECTOR).tobytes()
    return row


def timed_run(ledger, request):
    seconds, began = defaultdict(float), time.perf_counter()

    def lap(step):
        nonlocal began
        seconds[step] += time.perf_counter() - began
        began = time.perf_counter()

    worker, name = Worker(ledger), submit(ledger, request).run
    lap("Submit")
    while True:
        with ledger.read() as session:
            is_running = find_run(session, name).state == "running"
        if not worker.take_job():
            break
        lap("Screen" if is_running else "Group")
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        show_run(ledger, name)
    lap("Sum up")
    return seconds | {"All": sum(seconds.values())}


def measure(settings, sizes):
    ledger, numbers = Ledger(settings), count()
    seed(ledger)
    timed_run(ledger, small_run(settings.home, next(numbers)))
    runs = 2
    print("| Earlier runs | Submit | Screen | Group | Sum up | All, median | All, slowest |")
    print("| --- " * 7 + "|")
    for size in sizes:
        copy_run(ledger, "small0", range(runs, size))
        laps = [
            timed_run(ledger, small_run(settings.home, next(numbers))) for _ in range(TIMED_RUNS)
        ]
        cells = [statistics.median(one[step] for one in laps) for step in laps[0]]
        cells.append(max(one["All"] for one in laps))
        print(f"| {size:,} |", *(f"{seconds:.3f} s |" for seconds in cells), flush=True)
        runs = size + TIMED_RUNS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, nargs="+", default=[50, 500, 5000])
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    os.environ.update(WORKER_ENVIRONMENT)
    with ExitStack() as stack:
        url = start_postgres(stack).new_database() if options.postgres else None
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        apart(measure, Settings(home, url), sorted(options.runs))


if __name__ == "__main__":
    main()
