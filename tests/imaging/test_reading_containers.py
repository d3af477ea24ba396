"""Files that hold several planes or fields, from the survey through to their pixels."""

import json

import numpy as np
import pytest
import tifffile
import zarr

from oddwell.errors import ImageError, InputError
from oddwell.imaging.reading import content_digest, read_header, read_image
from oddwell.imaging.source import ImageSource
from oddwell.plates.survey import survey

TCZYX = np.random.default_rng(0).integers(0, 4096, (2, 2, 3, 12, 16), dtype=np.uint16)
STAINS = ("DAPI", "GFP")


def pixels(found, channels=STAINS):
    return np.stack([read_image(image.source, channels, "max") for image in found.images])


def write_ome(path, body, planes=TCZYX[0, 0, 0], doctype=""):
    xml = f'<?xml version="1.0"?>{doctype}<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06">{body}</OME>'
    tifffile.imwrite(path, planes, description=xml, metadata=None, photometric="minisblack")


def ome_image(data, channels=(), number=0, depth=1):
    listed = "".join(f'<Channel Name="{name}"/>' for name in channels)
    return (
        f'<Image ID="Image:{number}"><Pixels DimensionOrder="XYCZT" SizeC="{len(channels) or 1}" '
        f'SizeZ="{depth}" SizeT="1" SizeX="16" SizeY="12">{listed}{data}</Pixels></Image>'
    )


def linked(*files):
    return "".join(
        f'<TiffData FirstC="{n}" IFD="0"><UUID FileName="{file}">urn:{n}</UUID></TiffData>'
        for n, file in enumerate(files)
    )


def write_plate(store, version=2):
    def describe(group, **metadata):
        group.attrs.update({"ome": metadata} if version == 3 else metadata)

    plate = zarr.open_group(store, mode="w", zarr_format=version)
    describe(plate, plate={"wells": [{"path": "B/03", "rowIndex": 0, "columnIndex": 0}]})
    well = plate.create_group("B").create_group("03")
    describe(well, well={"images": [{"path": "0"}]})
    field = well.create_group("0")
    describe(
        field,
        multiscales=[{"axes": [{"name": a} for a in "tczyx"], "datasets": [{"path": "0"}]}],
        omero={"channels": [{"label": name} for name in STAINS]},
    )
    field.create_array("0", data=TCZYX, chunks=(1, 1, 3, 12, 16))
    return store / "B/03/0"


@pytest.mark.parametrize("axes", ["TCZYX", "ZTCYX"])
def test_ome_axes_come_from_the_metadata(tmp_path, axes):
    stored = TCZYX.transpose(["TCZYX".index(axis) for axis in axes])
    metadata = {"axes": axes, "Channel": {"Name": list(STAINS)}}
    tifffile.imwrite(tmp_path / "B03.ome.tif", stored, photometric="minisblack", metadata=metadata)
    found = survey(tmp_path)
    assert [(i.well.name, i.timepoint) for i in found.images] == [("B03", 1), ("B03", 2)]
    np.testing.assert_array_equal(pixels(found), TCZYX.max(axis=2))


@pytest.mark.parametrize("truncate", [False, True])
def test_imagej_hyperstacks_give_an_image_a_time_point(tmp_path, truncate):
    options = {"imagej": True, "metadata": {"axes": "TZCYX"}, "truncate": truncate}
    tifffile.imwrite(tmp_path / "movie.tif", TCZYX.swapaxes(1, 2), **options)
    np.testing.assert_array_equal(pixels(survey(tmp_path), ["ch1", "ch2"]), TCZYX.max(axis=2))


def test_three_planes_are_not_taken_for_colours(tmp_path):
    tifffile.imwrite(tmp_path / "z.tif", TCZYX[0, 0], imagej=True, metadata={"axes": "ZYX"})
    assert read_header(ImageSource.of(tmp_path / "z.tif")).channels == ("grey",)


def test_pages_without_axes_are_neither_blended_nor_dropped(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, TCZYX[0, 0], photometric="minisblack", metadata=None)
    pages = read_image(ImageSource.of(path), ["page1", "page2", "page3"], "max")
    np.testing.assert_array_equal(pages, TCZYX[0, 0])
    with tifffile.TiffWriter(path) as writer:
        for plane in TCZYX[0, :, 0]:
            writer.write(plane)
    np.testing.assert_array_equal(pixels(survey(path), ["page1", "page2"]), TCZYX[:1, :, 0])
    tifffile.imwrite(path, TCZYX, photometric="minisblack")
    with pytest.raises(ImageError, match="does not say whether its pages"):
        read_header(ImageSource.of(path))


def test_an_ome_plate_in_one_file_gives_its_wells(tmp_path):
    wells = "".join(
        f'<Well Row="1" Column="{n}"><WellSample><ImageRef ID="Image:{n}"/></WellSample></Well>'
        for n in range(3)
    )
    images = "".join(ome_image(f'<TiffData IFD="{n}"/>', number=n) for n in range(3))
    write_ome(tmp_path / "a.ome.tif", f'<Plate Name="007">{wells}</Plate>{images}', TCZYX[0, 0])
    found = survey(tmp_path)
    assert [(i.plate, i.well.name) for i in found.images] == [("007", f"B0{n}") for n in (1, 2, 3)]
    np.testing.assert_array_equal(pixels(found, ["grey"])[:, 0], TCZYX[0, 0])


def test_an_ome_image_in_several_files_is_one_image(tmp_path):
    names = ["x.ome.tif", "y.ome.tif"]
    for name, plane in zip(names, TCZYX[0, :, 0], strict=True):
        write_ome(tmp_path / name, ome_image(linked(*names), STAINS), plane)
    np.testing.assert_array_equal(pixels(survey(tmp_path)), TCZYX[:1, :, 0])
    (tmp_path / "y.ome.tif").unlink()
    assert [image.problem for image in survey(tmp_path).images] == ["y.ome.tif does not exist"]


def test_a_renamed_ome_file_is_still_read(tmp_path):
    write_ome(tmp_path / "new.ome.tif", ome_image(linked("old.ome.tif")))
    np.testing.assert_array_equal(pixels(survey(tmp_path), ["grey"])[0, 0], TCZYX[0, 0, 0])


def test_ome_references_cannot_lead_outside(tmp_path):
    inside = tmp_path / "inside"
    inside.mkdir()
    tifffile.imwrite(tmp_path / "other.tif", TCZYX[0, 1, 0])
    write_ome(inside / "a.ome.tif", ome_image(linked("a.ome.tif", "../other.tif"), STAINS))

    def allowed(path):
        if not path.is_relative_to(inside):
            raise InputError(f"{path} is outside")

    with pytest.raises(InputError, match=r"other\.tif is outside"):
        survey(inside, allowed=allowed)
    assert read_header(ImageSource.of(inside / "a.ome.tif")).channels == ("DAPI",)


def test_hostile_ome_metadata_is_refused(tmp_path):
    path = tmp_path / "a.ome.tif"
    write_ome(path, ome_image("", depth=10**9))
    with pytest.raises(ImageError, match="z planes are past the limit"):
        read_header(survey(tmp_path).images[0].source)
    write_ome(path, ome_image("&a;"), doctype='<!DOCTYPE OME [<!ENTITY a "aaaa">]>')
    with pytest.raises(ImageError, match="EntitiesForbidden"):
        read_header(ImageSource.of(path))


@pytest.mark.parametrize("version", [2, 3])
def test_an_ome_zarr_plate(tmp_path, version):
    write_plate(tmp_path / "p7.ome.zarr", version)
    for path in (tmp_path, tmp_path / "p7.ome.zarr"):
        found = survey(path)
        assert [image.place for image in found.images] == [
            "p7 B03 site 0 time 1",
            "p7 B03 site 0 time 2",
        ]
    np.testing.assert_array_equal(pixels(found), TCZYX.max(axis=2))
    assert len({content_digest(image.source) for image in found.images}) == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"filters": [{"id": "pickle"}]}, "codec, pickle, is not supported"),
        ({"shape": [2, 2, 3, 10**6, 10**6], "chunks": [1, 1, 1, 9000, 9000]}, "megapixels"),
        ({"chunks": [1, 1, 1, 10**6, 10**6]}, "chunks are past the limit"),
    ],
)
def test_hostile_zarr_metadata_is_refused(tmp_path, change, message):
    field = write_plate(tmp_path / "p.zarr")
    array = field / "0/.zarray"
    array.write_text(json.dumps(json.loads(array.read_text()) | change))
    with pytest.raises(ImageError, match=message):
        read_header(ImageSource.of(field))


def test_zarr_chunks_cannot_be_links(tmp_path):
    field = write_plate(tmp_path / "p.zarr")
    chunk = field / "0/0.0.0.0.0"
    chunk.symlink_to(chunk.rename(tmp_path / "elsewhere"))
    with pytest.raises(ImageError, match="is a link"):
        read_image(ImageSource.of(field), STAINS, "max")
