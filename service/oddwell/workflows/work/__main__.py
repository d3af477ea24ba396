"""A local worker process, started by `LocalWorkers`. Its argument is a run to keep to."""

import logging
import os
import sys
import threading
import time

import psutil

from oddwell.features.device import wants_tensorflow
from oddwell.ledger import jobs, processes
from oddwell.ledger.database import OUTAGES, Ledger, describe
from oddwell.workflows.work.worker import RECYCLE_BYTES, Worker, start_logging

orphaned = threading.Event()
ledger: Ledger | None = None


def die_with_supervisor() -> None:
    """Hand the job back first, so that `resume` need not wait for its lease."""
    os.read(0, 1)  # returns when the supervisor's end of the pipe closes
    orphaned.set()
    threading.Timer(5, os._exit, [0]).start()  # the database may not answer
    try:
        if ledger:
            with ledger.write() as session:
                processes.forget(session, processes.process_name())
                jobs.release(session, processes.process_name(), crashed=False)
    finally:
        os._exit(0)


start_logging()
threading.Thread(target=die_with_supervisor, daemon=True).start()
while ledger is None:
    try:
        ledger = Ledger()
    except OUTAGES as error:
        logging.warning("%s", describe(error))
        time.sleep(1)
run_id = int(sys.argv[1]) if sys.argv[1:] else None
worker = Worker(ledger, run_id)
worker.start_heartbeat()
while True:
    if orphaned.is_set() or not worker.take_job():
        time.sleep(0.25 if run_id is None else 0.05)
    elif psutil.Process().memory_info().rss > RECYCLE_BYTES and not wants_tensorflow():
        os._exit(0)
