from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddwell.errors import InputError
from oddwell.jobs.cron import last_due, next_due, parse_schedule, schedule_text
from oddwell.ledger.columns import utc_now
from oddwell.ledger.tables import Assay
from oddwell.results.assays import assay_view
from oddwell.results.fits import history
from oddwell.training.schedule import request_due_refits, set_schedule
from tests.support.lab import ASSAY

LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


def nightly(when, zone="Europe/Paris"):
    return Assay(schedule=parse_schedule(when), timezone=zone, scheduled_at=LONG_AGO)


def test_nights_are_the_labs_own():
    noon = datetime(2026, 7, 1, 12, tzinfo=UTC)
    assert last_due(nightly("02:00"), noon) == datetime(2026, 7, 1, 0, tzinfo=UTC)
    assert next_due(nightly("02:00", "Asia/Tokyo"), noon) == datetime(2026, 7, 1, 17, tzinfo=UTC)


@pytest.mark.parametrize("eve", [datetime(2026, 3, 28, 12), datetime(2026, 10, 24, 12)])
def test_a_night_that_skips_or_repeats_the_hour_has_one_refit(eve):
    assay, start = nightly("02:30"), eve.replace(tzinfo=UTC)
    due = {last_due(assay, start + timedelta(minutes=10 * step)) for step in range(144)}
    assert len({moment for moment in due if moment > start}) == 1


@given(st.integers(0, 23), st.integers(0, 59))
def test_a_time_of_day_reads_back_as_given(hour, minute):
    assert schedule_text(nightly(f"{hour}:{minute:02}")) == f"{hour:02}:{minute:02}"


@pytest.mark.parametrize("when", ["25:00", "often", "* * * * * *", "0 0 31 2 *", ""])
def test_what_is_no_schedule_is_refused(when):
    with pytest.raises(InputError, match="not a schedule"):
        parse_schedule(when)


def test_missed_nights_are_caught_up_once(ledger):
    def refits_after(days):
        request_due_refits(ledger, utc_now() + timedelta(days=days))
        refits = history(ledger, assay_view(ledger, ASSAY).id, 30)
        return sum(refit.author == "schedule" for refit in refits)

    assert [refits_after(days) for days in (5, 5, 6)] == [1, 1, 2]
    set_schedule(ledger, ASSAY, "off")
    assert refits_after(9) == 2
