"""Writing a run's decisions or features to a file."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import exists, select

from oddwell.drafts import draft_of
from oddwell.errors import InputError, NotFoundError
from oddwell.ledger import features
from oddwell.ledger.database import Ledger
from oddwell.ledger.lookup import read_rows, read_value
from oddwell.ledger.tables import Decision, Image, PlateWell, StoredNetwork
from oddwell.results import profiles, writers
from oddwell.results.answers import await_answers
from oddwell.results.calls import image_decided
from oddwell.results.decisions import IMAGE_COLUMNS, WELL_COLUMNS, Results
from oddwell.results.runs import RunView, run_view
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
    run = run_view(ledger, run_name, version)
    results, provenance = Results(run), _provenance(run)
    finished = partial(
        _finished, _extra_columns(run, [*provenance, *results.fraction_columns]), provenance
    )
    await_answers(run)
    with draft_of(output) as draft:
        if with_features:
            pages = _image_profiles(results) if level == "image" else _well_profiles(results)
            rows = PROFILE_WRITERS[suffix](draft, ((finished(page), X) for page, X in pages))
        else:
            rows = TABLE_WRITERS[suffix](draft, map(finished, _table_pages(results, level)))
        if not rows:
            lacking = "images that were read" if level == "image" else "wells to export"
            raise NotFoundError(f"Run {run_name!r} has no {lacking}.")
    return rows


def _table_pages(results: Results, level: str) -> Iterable[pd.DataFrame]:
    if level == "compound":
        return [results.compounds()]
    return results.image_pages() if level == "image" else results.well_pages()


def _image_profiles(results: Results) -> Iterator[profiles.Page]:
    for page in results.image_pages(PROFILES_A_PAGE):
        if len(page := page[page.features_id.notna()]):
            with results.run.ledger.read() as session:
                vectors = features.load_vectors(session, page.features_id.tolist())
            yield page, vectors


def _well_profiles(results: Results) -> Iterator[profiles.Page]:
    for page in results.well_pages():
        members = _usable_members(results.run, page.index.unique().tolist())
        keys = list(zip(page.index, page.timepoint, strict=True))
        if filled := [row for row, key in enumerate(keys) if key in members]:
            with results.run.ledger.read() as session:
                means = features.load_means(session, [members[keys[row]] for row in filled])
            yield page.iloc[filled], np.array(means)


def _usable_members(run: RunView, well_ids: list[int]) -> dict[tuple[int, int], list[int]]:
    """The features ids of each well and time point, without failed acquisitions."""
    unusable = exists().where(image_decided(run), Decision.outcome == Outcome.UNUSABLE)
    query = select(Image.well_id, Image.timepoint, features.id_under(run.network_id))
    query = query.where(Image.well_id.in_(well_ids), ~unusable)
    members: dict[tuple[int, int], list[int]] = {}
    for well_id, timepoint, features_id in read_rows(run.ledger, query):
        if features_id:
            members.setdefault((well_id, timepoint), []).append(features_id)
    return members


def _provenance(run: RunView) -> dict[str, Any]:
    network = read_value(run.ledger, select(StoredNetwork.key).filter_by(id=run.network_id))
    return {
        "run": run.name,
        "assay": run.assay.name,
        "model_version": run.version and run.version.number,
        "method": run.version and run.version.method,
        "network": network and network[:12],
        "software": (run.version or run).software,
    }


def _extra_columns(run: RunView, ours: Iterable[str]) -> dict[str, str]:
    """The plate map's own columns, each with its header. One that we also use gains `map_`."""
    names: dict[str, None] = {}
    stored = select(PlateWell.extra).where(PlateWell.extra.is_not(None))
    for plate in run.plates():
        for well in read_rows(run.ledger, stored.where(PlateWell.plate_id == plate.id)):
            names |= dict.fromkeys(well.extra)
    taken = {
        *IMAGE_COLUMNS,
        *WELL_COLUMNS,
        *map(str.casefold, ours),
        "plate_verdict",
        "plate_z_prime",
    }
    headers = {}
    for name in names:
        header = name
        while header.casefold() in taken:
            header = f"map_{header}"
        taken.add(header.casefold())
        headers[name] = header
    return headers


def _finished(
    extras: dict[str, str], provenance: dict[str, Any], page: pd.DataFrame
) -> pd.DataFrame:
    """A page with its plate-map columns and provenance, typed alike on every page."""
    own = page.drop(columns=["extra", "features_id"], errors="ignore").reset_index(drop=True)
    added = {
        header: pd.array([(extra or {}).get(name) for extra in page.extra], "string")
        for name, header in (extras.items() if "extra" in page else ())
    }
    table = pd.concat([own, pd.DataFrame(added | provenance, own.index)], axis=1)
    table["model_version"] = table.model_version.astype("Int64")
    return table.astype(dict.fromkeys(table.select_dtypes(object).columns, "string"))
