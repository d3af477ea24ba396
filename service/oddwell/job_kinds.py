"""The one registry of what workers do. Functions are named, and imported when first called."""

from dataclasses import dataclass
from functools import cache
from pkgutil import resolve_name
from typing import Any

from oddwell.terms import JobKind


@dataclass(frozen=True)
class Kind:
    activity: str  # for a progress bar
    work: str  # (ledger, job): does the job, and finishes it in the transaction of its results
    plan: str | None = None  # (session, run): the payloads that a run still needs
    after_run: str | None = None  # (session, run): asks for a job when a run has finished
    when_due: str | None = None  # (ledger): asks for the jobs that a schedule owes
    on_failure: str | None = None  # (session, job, note)


# Those with a plan are the stages of every run, in this order.
KINDS: dict[str, Kind] = {
    JobKind.NETWORK: Kind(
        "preparing the network",
        "screening.networks:prepare_network",
        plan="screening.planning:network",
    ),
    JobKind.CONTROLS: Kind(
        "reading solvent controls",
        "screening.images:screen_images",
        plan="screening.planning:controls",
    ),
    JobKind.ANCHORS: Kind(
        "anchoring plates on their controls",
        "screening.anchoring:anchor_run",
        plan="screening.planning:anchors",
    ),
    JobKind.SCREEN: Kind(
        "reading images", "screening.images:screen_images", plan="screening.planning:images"
    ),
    JobKind.PLATES: Kind(
        "deciding wells", "screening.wells:decide_plate", plan="screening.planning:plates"
    ),
    JobKind.ANSWERS: Kind(
        "judging compounds", "screening.answers:answer_run", plan="screening.planning:answers"
    ),
    JobKind.FIT: Kind(
        "fitting the model",
        "training.fit:fit_version",
        plan="training.refit:plan_fit",
        when_due="training.schedule:request_due_refits",
        on_failure="training.refit:record_failure",
    ),
    JobKind.GROUP: Kind(
        "grouping images for review",
        "review.grouping:group_for_review",
        after_run="review.regroup:request_after_run",
    ),
    JobKind.NOTIFY: Kind("telling the webhook", "jobs.webhook:send_notice"),
}


@cache
def import_stages() -> None:
    """Ahead of a run, by a worker that has time. Fits are rare, and need much more memory."""
    for name, kind in KINDS.items():
        if name != JobKind.FIT:
            resolve_name(f"oddwell.{kind.work}")


def call(function: str | None, *arguments: Any) -> Any:
    return function and resolve_name(f"oddwell.{function}")(*arguments)
