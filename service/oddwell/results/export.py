"""Writing a run's decisions or features to a file."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import exists, select

from oddwell.drafts import draft_of
from oddwell.errors import InputError, NotFoundError
from oddwell.ledger import features
from oddwell.ledger.database import Ledger
from oddwell.ledger.exclusions import why_excluded
from oddwell.ledger.lookup import read_rows
from oddwell.ledger.tables import Decision, Image, PlateWell, StoredNetwork
from oddwell.results import profiles, writers
from oddwell.results.answers import await_answers
from oddwell.results.calls import image_decided
from oddwell.results.campaign import Campaign
from oddwell.results.decisions import HIDDEN, IMAGE_COLUMNS, WELL_COLUMNS, Results
from oddwell.results.exclusions import notes_on
from oddwell.results.runs import RunView, run_view
from oddwell.terms import Outcome
from oddwell.wording import some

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
    _check_output(output, PROFILE_WRITERS if with_features else TABLE_WRITERS)
    if level not in LEVELS[: 2 if with_features else 3]:
        raise InputError("Features are exported by image or well; decisions also by compound.")
    run = run_view(ledger, run_name, version)
    if level == "compound":
        return export_compounds(Campaign([run]), output)
    await_answers(run)
    results, provenance = Results(run), provenance_of(run)
    finished = partial(
        _finished, _extra_columns(run, [*provenance, *results.fraction_columns]), provenance
    )
    with draft_of(output) as draft:
        if with_features:
            pages = _image_profiles(results) if level == "image" else _well_profiles(results)
            rows = PROFILE_WRITERS[suffix](draft, ((finished(page), X) for page, X in pages))
        else:
            tables = results.image_pages() if level == "image" else results.well_pages()
            rows = TABLE_WRITERS[suffix](draft, map(finished, tables))
        if not rows:
            lacking = "images that were read" if level == "image" else "wells to export"
            raise NotFoundError(f"Run {run_name!r} has no {lacking}.")
    return rows


def export_compounds(campaign: Campaign, output: Path) -> int:
    """A row for each treatment. A workbook has those second, after a row for each series."""
    from oddwell.results.doses import condition_headers, dose_pages, series_table

    _check_output(output, TABLE_WRITERS)
    await_answers(*campaign.runs)
    finished = partial(_finished, {}, provenance_of(*campaign.runs))
    doses = map(finished, dose_pages(campaign))
    with draft_of(output) as draft:
        if output.suffix.lower() != ".xlsx":
            return TABLE_WRITERS[output.suffix.lower()](draft, doses)
        headers = condition_headers(campaign.conditions())
        pages = campaign.series_pages([*campaign.best_first, *campaign.names()])
        series = (finished(series_table(page, headers)) for page in chain(pages, [[]]))
        notes = pd.DataFrame({"note": notes_on(campaign)})
        sheets = {"compounds": series, "doses": doses} | ({"notes": [notes]} if len(notes) else {})
        return writers.write_sheets(draft, sheets)["doses"]


def provenance_of(*runs: RunView) -> dict[str, Any]:
    """Where the runs differ, each value is given. `model_version` is then empty."""
    keys = dict(read_rows(runs[0].ledger, select(StoredNetwork.id, StoredNetwork.key)))
    columns: dict[str, list[Any]] = {
        "run": [run.name for run in runs],
        "assay": [runs[0].assay.name],
        "model_version": [run.version and run.version.number for run in runs],
        "method": [run.version and run.version.method for run in runs],
        "network": [keys.get(run.network_id, "")[:12] for run in runs],
        "software": [(run.version or run).software for run in runs],
    }
    distinct = {name: list(dict.fromkeys(filter(None, own))) for name, own in columns.items()}
    texts: dict[str, Any] = {
        n: some(map(str, own), len(own), "; ") or None for n, own in distinct.items()
    }
    versions = set(columns["model_version"])
    return texts | {"model_version": versions.pop() if len(versions) == 1 else None}


def _check_output(output: Path, formats: Iterable[str]) -> None:
    if output.suffix.lower() not in formats:
        raise InputError(f"{output} must end in one of {', '.join(formats)}.")
    if output.is_dir():
        raise InputError(f"{output} is a folder. Name a file.")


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
    """The features ids of each well and time point, without failed or excluded images."""
    unusable = exists().where(image_decided(run), Decision.outcome == Outcome.UNUSABLE)
    query = select(Image.well_id, Image.timepoint, features.id_under(run.network_id))
    query = query.where(
        Image.well_id.in_(well_ids), ~unusable, why_excluded(run.assay.id).is_(None)
    )
    members: dict[tuple[int, int], list[int]] = {}
    for well_id, timepoint, features_id in read_rows(run.ledger, query):
        if features_id:
            members.setdefault((well_id, timepoint), []).append(features_id)
    return members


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
    hidden = ["extra", "features_id", *HIDDEN] if "extra" in page else []
    own = page.drop(columns=hidden, errors="ignore").reset_index(drop=True)
    added = {
        header: pd.array([(extra or {}).get(name) for extra in page.extra], "string")
        for name, header in (extras.items() if "extra" in page else ())
    }
    table = pd.concat([own, pd.DataFrame(added | provenance, own.index)], axis=1)
    table["model_version"] = table.model_version.astype("Int64")
    return table.astype(dict.fromkeys(table.select_dtypes(object).columns, "string"))
