"""A local worker process, started by `LocalWorkers`. Its argument is a run to keep to."""

import logging
import os
import sys
import threading
import time

import psutil

from oddwell.features.device import wants_tensorflow
from oddwell.ledger.database import Ledger
from oddwell.workflows.work.worker import LOG_FORMAT, RECYCLE_BYTES, Worker


def die_with_supervisor() -> None:
    os.read(0, 1)  # returns when the supervisor's end of the pipe closes
    os._exit(0)


logging.basicConfig(format=LOG_FORMAT)
logging.getLogger("oddwell").setLevel(logging.INFO)
threading.Thread(target=die_with_supervisor, daemon=True).start()
run_id = int(sys.argv[1]) if sys.argv[1:] else None
worker = Worker(Ledger(), run_id)
worker.start_heartbeat()
while True:
    if not worker.take_job():
        time.sleep(0.25 if run_id is None else 0.05)
    elif psutil.Process().memory_info().rss > RECYCLE_BYTES and not wants_tensorflow():
        os._exit(0)
