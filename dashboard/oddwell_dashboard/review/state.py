"""What all views of the page work from, and how they lead to each other."""

from base64 import b64encode
from dataclasses import dataclass

import streamlit as st

from oddwell.results.assays import AssayView
from oddwell.results.runs import RunView
from oddwell.review.evidence import Picture
from oddwell.review.phenotypes import PhenotypeProgress
from oddwell.review.queue import Overview, Queue


@dataclass(frozen=True)
class Review:
    assay: AssayView
    runs: list[RunView]  # the assay's screening runs
    queue: Queue
    overview: Overview
    phenotypes: list[PhenotypeProgress]
    colours: dict[str, str]
    seen: int  # the newest label when all this was read

    @property
    def has_model(self) -> bool:
        return self.assay.active is not None

    def label_name(self, kind: str, phenotype_id: int | None) -> str:
        return self.assay.names[phenotype_id] if phenotype_id else kind


def open_group(image_id: int) -> None:
    st.query_params["group"] = str(image_id)


def go_back() -> None:
    st.query_params.pop("group", None)
    st.query_params.pop("image", None)


def inline(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{b64encode(jpeg).decode()}"


def treatment(picture: Picture) -> str:
    dose = "" if picture.dose is None else f"{picture.dose:g} {picture.dose_unit or ''}"
    return f"{picture.compound or ''} {dose}".strip()


def place(picture: Picture) -> str:
    site = "" if picture.site is None or not picture.well else f"site {picture.site}"
    return " · ".join(filter(None, (picture.plate, picture.well, site))) or file_name(picture)


def file_name(picture: Picture) -> str:
    return picture.file.replace("\\", "/").rpartition("/")[2]


def paged(total: int, size: int, key: str) -> int:
    """Draw page numbers if they are needed, and give the offset of the page chosen."""
    pages = -(-total // size)
    if pages < 2:
        return 0
    if st.session_state.get(key, 1) > pages:  # labelling has emptied the last page
        st.session_state[key] = pages
    return size * (st.pagination(pages, key=key) - 1)
