"""Waking Celery workers.

A message says only "take a job". The ledger decides which, so a lost, doubled or old message
changes nothing, and the queue never needs to be longer than the number of workers.
"""

import logging
from functools import cache
from typing import TYPE_CHECKING

from oddwell.errors import InputError
from oddwell.ledger import jobs, processes
from oddwell.ledger.database import Ledger

if TYPE_CHECKING:
    from celery import Celery

QUEUE = "oddwell"
TAKE_JOB = "oddwell.take_job"

log = logging.getLogger(__name__)


@cache
def celery_app(broker_url: str) -> "Celery":
    from celery import Celery

    if not broker_url.startswith(("redis://", "rediss://", "redis+socket://")):
        raise InputError("ODDWELL_BROKER_URL must name a Redis server, as redis://HOST:6379/0.")
    app = Celery("oddwell", broker=broker_url)
    app.conf.update(
        task_default_queue=QUEUE,
        task_serializer="json",
        accept_content=["json"],
        task_ignore_result=True,
        # Without these, publishing to a frozen Redis hangs.
        task_publish_retry=False,
        broker_transport_options={
            "socket_timeout": 5,
            "socket_connect_timeout": 2,
            "max_retries": 0,
        },
    )
    return app


def wake_workers(ledger: Ledger) -> bool:
    """Top the queue up to a message for each worker that could take a job. Did the broker answer?

    Jobs are committed first, and upkeep calls this again, so a failure only delays them.
    """
    if not ledger.settings.broker_url:
        return True
    app = celery_app(ledger.settings.broker_url)
    with ledger.read() as session:
        wanted = jobs.count_queued(session, at_most=processes.count_alive(session, "worker") + 1)
    try:
        with app.producer_or_acquire() as producer:
            for _ in range(wanted - producer.channel.client.llen(QUEUE)):
                app.send_task(TAKE_JOB, producer=producer)
    except Exception as error:  # Redis, kombu and sockets each raise their own
        # The message is left out: for a malformed URL it can quote part of the password.
        log.warning("The broker did not answer (%s). Jobs wait for it.", type(error).__name__)
        return False
    return True
