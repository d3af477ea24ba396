"""Writing a run's decisions or features to a file."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sqlalchemy import select
from sqlalchemy.orm import Session

from oddwell.errors import InputError, NotFoundError
from oddwell.ledger import features
from oddwell.ledger.database import Ledger
from oddwell.ledger.tables import Decision, Image, Plate, PlateWell
from oddwell.results import profiles, writers
from oddwell.results.decisions import IMAGE_COLUMNS, WELL_COLUMNS, Results
from oddwell.terms import Outcome

LEVELS = ("image", "well", "compound")
TABLE_WRITERS: dict[str, Callable[[Path, Iterable[pd.DataFrame]], int]] = {
    ".csv": writers.write_csv,
    ".tsv": writers.write_tsv,
    ".parquet": writers.write_parquet,
    ".xlsx": writers.write_xlsx,
}
PROFILE_WRITERS = {".parquet": profiles.write_parquet, ".h5ad": profiles.write_anndata}
PROFILES_A_PAGE = 4000


def export(
    ledger: Ledger,
    run_name: str,
    level: str,
    output: Path,
    *,
    version: int | None = None,
    with_features: bool = False,
) -> int:
    """Write the file whole or not at all, in the format of its suffix. Give its number of rows."""
    suffix = output.suffix.lower()
    with_features = with_features or suffix == ".h5ad"
    formats = PROFILE_WRITERS if with_features else TABLE_WRITERS
    if suffix not in formats:
        raise InputError(f"{output} must end in one of {', '.join(formats)}.")
    if level not in LEVELS[: 2 if with_features else 3]:
        raise InputError("Features are exported by image or well; decisions also by compound.")
    if output.is_dir():
        raise InputError(f"{output} is a folder. Name a file.")
    draft = output.with_name(f".{os.getpid()}-{output.name}")
    with ledger.read() as session:
        results = Results.of(session, run_name, version)
        output.parent.mkdir(parents=True, exist_ok=True)
        try:
            if with_features:
                rows = PROFILE_WRITERS[suffix](draft, _profile_pages(session, results, level))
            else:
                rows = TABLE_WRITERS[suffix](draft, _table_pages(session, results, level))
            if not rows:
                lacking = "images that were read" if level == "image" else "wells to export"
                raise NotFoundError(f"Run {run_name!r} has no {lacking}.")
            draft.replace(output)
        finally:
            draft.unlink(missing_ok=True)
    return rows


def _table_pages(session: Session, results: Results, level: str) -> Iterator[pd.DataFrame]:
    if level == "compound":
        pages: Iterable[pd.DataFrame] = [results.compounds(session)]
    else:
        pages = results.image_pages(session) if level == "image" else results.well_pages(session)
    extras = _extra_columns(session, results)
    return (_finished(page, results, extras) for page in pages)


def _profile_pages(session: Session, results: Results, level: str) -> Iterator[profiles.Page]:
    extras = _extra_columns(session, results)
    if level == "image":
        for page in results.image_pages(session, PROFILES_A_PAGE):
            if len(page := page[page.features_id.notna()]):
                vectors = features.load_vectors(session, page.features_id.tolist())
                yield _finished(page, results, extras), vectors
        return
    for page in results.well_pages(session):
        members = _usable_members(session, results, page.index.unique().tolist())
        keys = list(zip(page.index, page.timepoint, strict=True))
        if filled := [row for row, key in enumerate(keys) if key in members]:
            means = features.load_means(session, [members[keys[row]] for row in filled])
            yield _finished(page.iloc[filled], results, extras), np.array(means)


def _usable_members(
    session: Session, results: Results, well_ids: list[int]
) -> dict[tuple[int, int], list[int]]:
    """The features ids of each well and time point, without failed acquisitions."""
    unusable = select(Decision.image_id).where(
        Decision.image_id == Image.id,
        Decision.version_id == results.version_id,
        Decision.outcome == Outcome.UNUSABLE,
    )
    members: dict[tuple[int, int], list[int]] = {}
    query = select(Image.well_id, Image.timepoint, features.id_under(results.network_id))
    for well_id, timepoint, features_id in session.execute(
        query.where(Image.well_id.in_(well_ids), ~unusable.exists())
    ):
        if well_id and features_id:
            members.setdefault((well_id, timepoint), []).append(features_id)
    return members


def _extra_columns(session: Session, results: Results) -> dict[str, str]:
    """The plate map's own columns, each with its header. One that we also use gains `map_`."""
    names: dict[str, None] = {}
    for plate_id in session.scalars(select(Plate.id).where(Plate.run_id == results.run_id)).all():
        stored = select(PlateWell.extra).where(PlateWell.plate_id == plate_id)
        for extra in session.scalars(stored.where(PlateWell.extra.is_not(None))):
            names |= dict.fromkeys(extra or ())
    taken = {*IMAGE_COLUMNS, *WELL_COLUMNS, *results.provenance, "plate_verdict", "plate_z_prime"}
    headers = {}
    for name in names:
        header = name
        while header.casefold() in taken:
            header = f"map_{header}"
        taken.add(header.casefold())
        headers[name] = header
    return headers


def _finished(page: pd.DataFrame, results: Results, extras: dict[str, str]) -> pd.DataFrame:
    """A page with its plate-map columns and provenance, typed alike on every page."""
    own = page.drop(columns=["extra", "features_id"], errors="ignore").reset_index(drop=True)
    added = {
        header: pd.array([(extra or {}).get(name) for extra in page.extra], "string")
        for name, header in (extras.items() if "extra" in page else ())
    }
    table = pd.concat([own, pd.DataFrame(added | results.provenance, own.index)], axis=1)
    table["model_version"] = table.model_version.astype("Int64")
    return table.astype(dict.fromkeys(table.select_dtypes(object).columns, "string"))
