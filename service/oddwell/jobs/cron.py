"""When an assay refits, in the lab's own time."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

from croniter import CroniterError, croniter
from tzlocal import get_localzone_name

from oddwell.errors import InputError
from oddwell.ledger.tables import Assay
from oddwell.settings import Settings

NIGHTLY = "0 2 * * *"


def parse_schedule(when: str) -> str | None:
    when = " ".join(when.lower().split())
    if when == "off":
        return None
    clock = re.fullmatch(r"(\d{1,2}):(\d\d)", when)
    cron = f"{int(clock[2])} {int(clock[1])} * * *" if clock else when
    with suppress(CroniterError):
        if len(cron.split()) == 5:
            croniter(cron).get_next()
            return cron
    raise InputError(
        f"{when!r} is not a schedule. Give a time such as 02:00, a cron expression, or off."
    )


def schedule_text(assay: Assay) -> str:
    """The schedule as `parse_schedule` takes it."""
    daily = re.fullmatch(r"(\d+) (\d+) \* \* \*", assay.schedule or "")
    return f"{daily[2]:0>2}:{daily[1]:0>2}" if daily else assay.schedule or "off"


def checked_timezone(name: str) -> str:
    if name not in available_timezones():
        raise InputError(f"{name!r} is not a time zone. Give one such as Europe/Paris.")
    return name


def lab_timezone(settings: Settings) -> str:
    return checked_timezone(settings.timezone or get_localzone_name() or "UTC")


def last_due(assay: Assay, now: datetime) -> datetime | None:
    """The latest refit time that has passed. Only that one is run, however many were missed."""
    if assay.schedule is None:
        return None
    times = croniter(assay.schedule, _wall_clock(assay, now) + timedelta(seconds=1))
    while (due := _moment(assay, times.get_prev(datetime))) > now:
        pass
    return due if due > assay.scheduled_at else None


def next_due(assay: Assay, now: datetime) -> datetime | None:
    if assay.schedule is None:
        return None
    return _moment(assay, croniter(assay.schedule, _wall_clock(assay, now)).get_next(datetime))


def _wall_clock(assay: Assay, moment: datetime) -> datetime:
    # Counting in wall-clock time gives one refit on the nights that skip or repeat an hour.
    return moment.astimezone(ZoneInfo(assay.timezone)).replace(tzinfo=None)


def _moment(assay: Assay, wall_clock: datetime) -> datetime:
    return wall_clock.replace(tzinfo=ZoneInfo(assay.timezone)).astimezone(UTC)
