"""What a plate map would change in a run."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal, NamedTuple, get_args

from sqlalchemy import select
from sqlalchemy.orm import Session

from oddwell.errors import InputError
from oddwell.intake.fingerprints import digest_of, treatment_line
from oddwell.ledger.tables import Plate, PlateWell, Run
from oddwell.plates.checks import name_plates
from oddwell.plates.maps.platemap import PlateMap, Treatment
from oddwell.plates.wells import Well
from oddwell.screening.treatments import spellings
from oddwell.wording import EXAMPLES, compound_gist, counted

# On the plates that a map covers, the wells that it leaves out are kept, or they are cleared.
Remap = Literal["merge", "replace"]
Place = tuple[str, Well]

BLANK = Treatment()
MOST_LISTED = 384


class WellChange(NamedTuple):
    plate: str
    well: str
    was: str
    now: str

    def __str__(self) -> str:
        return f"{self.plate} {self.well}: {self.was} → {self.now}".lstrip()


@dataclass(frozen=True)
class MapChange:
    """Counts of wells. Two are equal only if the run, its map and the result are the same."""

    fingerprint: str
    lost: tuple[WellChange, ...]  # the first of the changed and cleared
    treatments: list[Treatment] = field(compare=False, repr=False)  # all the run's, afterwards
    changed: int
    cleared: int
    added: int  # these had no treatment
    same: int
    kept: int  # the new map leaves these out

    @property
    def overwrites(self) -> bool:
        return bool(self.changed or self.cleared)

    @property
    def alters(self) -> bool:
        return self.overwrites or bool(self.added)

    @property
    def summary(self) -> str:
        rest = {
            "cleared": self.cleared,
            "added": self.added,
            "the same": self.same,
            "left out of this map and kept": self.kept,
        }
        parts = (f", {count:,} {what}" for what, count in rest.items() if count)
        return f"{counted(self.changed, 'well')} changed{''.join(parts)}."

    def examples(self, most: int = EXAMPLES) -> list[str]:
        lines = [f"{well}." for well in self.lost[:most]]
        rest = self.changed + self.cleared - len(lines)
        return [*lines, f"And {counted(rest, 'more well')}."] if rest else lines


def compare_map(session: Session, run: Run, platemap: PlateMap, remap: Remap) -> MapChange:
    check_remap(remap)
    plates = list(session.scalars(select(Plate.name).filter_by(run_id=run.id).order_by(Plate.id)))
    require_covered(plates, platemap)
    given = {(name, well): one for name in plates for well, one in platemap.wells(name).items()}
    before = _stored(session, run, given)
    emptied = {name for name, _ in given} if remap == "replace" else set()
    after = {place: BLANK if place[0] in emptied else one for place, one in before.items()}
    after |= given
    usual = spellings((one.compound for one in after.values()), compound_gist)
    kinds = defaultdict(list)
    for place, one in after.items():
        if one.compound and one.compound != usual[one.compound]:
            one = after[place] = replace(one, compound=usual[one.compound])
        kinds[_kind(before.get(place, BLANK), one, place in given)].append(place)
    lost = sorted([*kinds["changed"], *kinds["cleared"]])[:MOST_LISTED]
    return MapChange(
        digest_of(run.id, run.created_at, _digest(before), _digest(after)),
        tuple(WellChange(at[0], at[1].name, str(before[at]), str(after[at])) for at in lost),
        [one for one in after.values() if one != BLANK],
        **{kind: len(kinds[kind]) for kind in ("changed", "cleared", "added", "same", "kept")},
    )


def check_remap(remap: str | None) -> None:
    if remap not in (None, *get_args(Remap)):
        raise InputError(f"`remap` is 'merge' or 'replace', not {remap!r}.")


def require_covered(plates: Iterable[str], platemap: PlateMap) -> None:
    if not (names := list(plates)):
        raise InputError("The plate map cannot be used: none of the images names its well.")
    if not any(map(platemap.wells, names)):
        raise InputError(
            f"The plate map is for {name_plates(platemap.plates)}, but the images are of "
            f"{name_plates(names)}. Correct the plate's name in the map, or leave that column out."
        )


def _kind(was: Treatment, now: Treatment, is_listed: bool) -> str:
    if was == BLANK:
        return "blank" if now == BLANK else "added"
    if was == now:
        return "same" if is_listed else "kept"
    return "cleared" if now == BLANK else "changed"


def _digest(treatments: dict[Place, Treatment]) -> str:
    digest = hashlib.sha256()
    for place, one in treatments.items():
        digest.update(treatment_line(place, one).encode(errors="backslashreplace"))
    return digest.hexdigest()


def _stored(session: Session, run: Run, given: dict[Place, Treatment]) -> dict[Place, Treatment]:
    """Where a treatment is the `given` one, no second copy is held."""
    query = select(Plate.name.label("plate"), PlateWell.__table__).join_from(PlateWell, Plate)
    query = query.where(Plate.run_id == run.id).order_by(PlateWell.id)
    stored, plates, wells = {}, cache(str), cache(Well)
    for w in session.connection().execute(query):  # a session would make every row first
        place = plates(w.plate), wells(w.row, w.column)
        one = Treatment(w.compound, w.dose, w.dose_unit, w.role, w.expected, w.extra or {})
        stored[place] = given[place] if one == given.get(place) else one
    return stored
