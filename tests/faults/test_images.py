"""Images that harm their reader, and storage that comes and goes."""

import os

from oddwell.screening.reader import BATCH_IMAGES
from oddwell.screening.runs import retry_errors
from tests.support.servers import eventually

ATTEMPTS_TO_BLAME = 3
MORE_THAN_FETCHED = 4 * BATCH_IMAGES  # by a worker that is held in its second batch


def test_a_vanished_share_only_delays(lab):
    run, trap, _ = lab.held_run(images=MORE_THAN_FETCHED)
    plate = lab.folder / run
    away = plate.rename(plate.with_suffix(".away"))
    plate.mkdir()  # the bare mount point
    trap.unlink()
    lab.await_hold_up(run, "cannot be read: No such file or directory")
    lab.check_finishes(lab.submit(lab.plate(images=2)))
    eventually(lambda: lab.jobs(run)[0].attempt > ATTEMPTS_TO_BLAME)
    assert "error" not in lab.status(run).outcomes
    away.replace(plate)
    lab.check_finishes(run)


def test_a_deleted_file_is_an_error_that_can_be_retried(lab):
    run, trap, _ = lab.held_run(images=MORE_THAN_FETCHED)
    file = max((lab.folder / run).iterdir())
    kept = file.rename(lab.folder / file.name)
    trap.unlink()
    causes = lab.check_finishes(run, errors=[file.name])
    assert "No such file or directory" in causes[file.name]
    kept.rename(file)
    assert retry_errors(lab.ledger, run) == 1
    lab.check_finishes(run)


def test_hangs_and_crashes_are_blamed_on_their_own_image_but_never_for_a_dead_share(lab):
    lab.stop_all()
    lab.start("worker", "--concurrency", 2, stall_seconds=0.7)
    plate, unreachable = lab.plate(images=6), lab.plate(images=2)
    crash, hang = lab.trap(plate, 1, "crash"), lab.trap(plate, 2, "hang")
    lab.trap(plate, 3, "slow")
    share = [lab.trap(unreachable, index, "dead share") for index in (0, 1)]
    run, delayed = lab.submit(plate), lab.submit(unreachable)

    lab.await_hold_up(run, "crashed or hung its worker")
    causes = lab.check_finishes(run, errors=[crash.name, hang.name])
    assert set(causes.values()) == {"reading it crashed or hung a worker 3 times"}

    lab.await_hold_up(delayed, "cannot be read: no answer")
    eventually(lambda: lab.jobs(delayed)[0].attempt > ATTEMPTS_TO_BLAME)
    for trap in share:
        trap.unlink()
    lab.check_finishes(delayed)

    stack = lab.plate(images=1)
    os.truncate(next(stack.iterdir()), 3 * 2**30)  # a large file, as far as its size tells
    lab.trap(stack, 0, "slow")
    lab.check_finishes(run := lab.submit(stack))
    assert not lab.crashes(run)
