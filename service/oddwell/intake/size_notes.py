"""Telling the user how images unlike the assay's own will be scaled, and on what assumption."""

from collections.abc import Sequence
from statistics import median

from oddwell.imaging.crops import ROOM, are_crops
from oddwell.imaging.framing import Basis, is_about
from oddwell.imaging.preprocessing import Preprocessing
from oddwell.imaging.source import Header
from oddwell.imaging.tiling import PAPER_TILE, TILE

MOST_NOTES = 3
LEAST_DETAIL = 0.8  # of what the network sees of the assay's images
LEAST_AREA = 0.7  # of the assay's field
CROP_RATIO = 2.0
CROP_AREA = 0.24  # of the assay's field, at most
BINNINGS = (2, 3, 4)


def size_notes(preprocessing: Preprocessing, headers: Sequence[Header]) -> list[str]:
    """A note for each of the first few kinds of image among these, which all fit the assay."""
    kinds = (_note(preprocessing, header) for header in headers)
    notes = list(dict.fromkeys(filter(None, kinds)))
    if preprocessing.crops:
        return notes[:MOST_NOTES] + _crop_notes(preprocessing, headers)
    if notes and are_crops(headers):
        return [
            "The images are each of their own size, but the assay is one of whole frames, so they "
            "are read as parts of such frames. Crops do better in an assay created from crops."
        ]
    return notes[:MOST_NOTES]


def size_doubts(preprocessing: Preprocessing, headers: Sequence[Header]) -> list[str]:
    """An assay of fields calls crops novel, though they may instead be small fields."""
    if preprocessing.crops or not headers:
        return []
    own, usual = preprocessing.tiling, sorted(headers, key=_area)[len(headers) // 2]
    if _area(usual) > CROP_AREA * own.height * own.width:
        return []
    framing = preprocessing.framing(usual)
    is_binned = framing.basis == Basis.SAME_FIELD and round(framing.zoom, 1) in BINNINGS
    is_field = is_binned or framing.basis == Basis.PIXEL_SIZE
    if (is_field or min(usual.height, usual.width) > PAPER_TILE) and not are_crops(headers):
        return []
    return [
        f"Images of about {usual.width} × {usual.height} px look like crops, but the assay is one "
        f"of whole fields of {own.width} × {own.height}, so many would wrongly be called novel. "
        "Give crops an assay of their own."
    ]


def _area(header: Header) -> int:
    return header.height * header.width


def _note(preprocessing: Preprocessing, header: Header) -> str | None:
    framing, own = preprocessing.framing(header), preprocessing.tiling
    images, assays = f"Images of {header.width} × {header.height} px", f"{own.width} × {own.height}"
    if framing.basis == Basis.SAME_FIELD:
        note = (
            f"{images} have the shape of the assay's {assays}, so they are assumed to show the "
            f"same field of view at another binning, and are scaled by {framing.zoom:.3g}. "
            + _remedy(preprocessing)
        )
    elif framing.basis == Basis.SAME_PIXELS:
        note = (
            f"{images} have another shape than the assay's {assays}, so they are assumed to have "
            f"the same pixel size on another sensor, and are not scaled. {_remedy(preprocessing)}"
        )
    elif framing.zoom != 1:
        note = (
            f"The magnification or binning differs: images with pixels of {header.pixel_size:.3g} "
            f"µm are resampled to the assay's {preprocessing.pixel_size:.3g} µm."
        )
    elif header.pixel_size and not preprocessing.pixel_size:
        return (
            f"The images' pixels are {header.pixel_size:.3g} µm. The assay has no pixel size, so "
            "they are assumed to have its magnification."
        )
    elif preprocessing.crops or is_about(header, own.height, own.width):
        return None
    else:
        note = f"{images} have the pixel size of the assay's {assays}, and are not scaled."
    if framing.tiling.side < LEAST_DETAIL * min(own.side, TILE):
        note += " They hold less detail than the assay's images, so more may be rejected."
    area = framing.zoom**2 * header.height * header.width / (own.height * own.width)
    if not preprocessing.crops and not LEAST_AREA < area < 1 / LEAST_AREA:
        note += f" Each shows {area:.0%} of the assay's area, and its objects are counted in that."
        note += " Small fields vary more, so new phenotypes stand out less." * (area < 1)
    return note


def _remedy(preprocessing: Preprocessing) -> str:
    if own := preprocessing.pixel_size:
        return f"If that is wrong, give --pixel-size; the assay's is {own:.3g} µm."
    return (
        "If that is wrong, so is the magnification. Only an assay created with --pixel-size, or "
        "from files that give one, can resample by it."
    )


def _crop_notes(preprocessing: Preprocessing, headers: Sequence[Header]) -> list[str]:
    lengths = [
        max(header.height, header.width)
        for header in headers
        if preprocessing.framing(header).basis == Basis.ALIKE
    ]
    usual = preprocessing.tiling.side / ROOM
    if not lengths or 1 / CROP_RATIO < median(lengths) / usual < CROP_RATIO:
        return []
    return [
        f"These images are about {median(lengths):.0f} px long and the assay's crops about "
        f"{usual:.0f}, so the magnification may differ. They are assumed to have the same pixel "
        f"size, and to show objects of another size. {_remedy(preprocessing)}"
    ]
