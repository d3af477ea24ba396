import errno
import json
import os
import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
import xxhash
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from oddwell.errors import ImageError
from oddwell.imaging.reading import (
    content_digest,
    match_channels,
    probe_header,
    read_header,
    read_image,
)
from oddwell.imaging.source import Header, ImageSource, Part

RGB = ("red", "green", "blue")
SCENE = np.random.default_rng(0).integers(0, 4096, (24, 32), dtype=np.uint16)
SMALL = (SCENE // 16).astype(np.uint8)
COLOUR = np.stack([SCENE, SCENE[::-1], SCENE[:, ::-1]])


def read(path, channels=("grey",), projection="max"):
    return read_image(ImageSource.of(path), channels, projection)


def tiff(path, pixels=SCENE, **options):
    tifffile.imwrite(path, pixels, **options)
    return str(path)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "lzw", "predictor": True},
        {"compression": "lzw", "predictor": True, "byteorder": ">", "rowsperstrip": 7},
        {"compression": "lzw", "tile": (16, 16)},
        {"compression": "deflate", "tile": (16, 16)},
        {"byteorder": ">"},
        {"bigtiff": True},
        {"imagej": True},
        {"photometric": "palette", "colormap": np.zeros((3, 2**16), np.uint16)},
    ],
)
def test_tiffs_give_their_stored_values(tmp_path, options):
    pixels = read(tiff(tmp_path / "a.tif", **options))
    assert pixels.dtype == np.uint16
    np.testing.assert_array_equal(pixels, SCENE[None])


def test_damaged_lzw_is_an_error(tmp_path):
    path = tmp_path / "a.tif"
    tiff(path, compression="lzw")
    content = path.read_bytes()
    path.write_bytes(content[:-300] + b"\xff" * 100 + content[-200:])
    with pytest.raises(ImageError, match="damaged"):
        read(str(path))


def test_min_is_white_is_turned_the_right_way(tmp_path):
    path = tiff(tmp_path / "a.tif", 65535 - SCENE, photometric="miniswhite")
    np.testing.assert_array_equal(read(path)[0], SCENE)


@pytest.mark.parametrize("dtype", ["uint32", "int32", "float32", "float64"])
def test_wide_pixels_keep_their_values(tmp_path, dtype):
    pixels = read(tiff(tmp_path / "a.tif", SCENE.astype(dtype) + 70_000))
    assert pixels.dtype == np.float32
    np.testing.assert_array_equal(pixels[0] - 70_000, SCENE)


def test_pixels_that_are_not_numbers_become_background(tmp_path):
    scene = np.full((8, 8), 5, np.float32)
    scene[0, :2] = np.nan, np.inf
    assert (read(tiff(tmp_path / "a.tif", scene)) == 5).all()
    with pytest.raises(ImageError, match="none of its pixels"):
        read(tiff(tmp_path / "b.tif", scene * np.nan))


def test_colour_keeps_sixteen_bits(tmp_path):
    interleaved = np.ascontiguousarray(np.moveaxis(COLOUR, 0, -1))
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(interleaved))
    tiff(tmp_path / "b.tif", interleaved, photometric="rgb")
    tiff(tmp_path / "c.tif", COLOUR, photometric="rgb", planarconfig="separate")
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(read(path, RGB), COLOUR)
        np.testing.assert_array_equal(read(path, ["blue"]), COLOUR[2:])


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA"])
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_grey_is_grey_however_it_was_saved(tmp_path, mode, suffix):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(SMALL).convert(mode).save(path)
    source = ImageSource.of(path)
    assert match_channels(read_header(source), ["grey"]).channels == ("grey",)
    assert probe_header(source).channels == ("grey",)
    np.testing.assert_array_equal(read(path)[0], SMALL)


def test_a_fourth_sample_is_a_stain_unless_it_is_even(tmp_path):
    stains = tiff(tmp_path / "a.tif", np.dstack([*COLOUR, SCENE]), photometric="rgb")
    assert probe_header(ImageSource.of(stains)).channels == (*RGB, "ch4")
    opaque = np.dstack([SCENE, SCENE, SCENE, np.full_like(SCENE, 65535)])
    grey = tiff(tmp_path / "b.tif", opaque, photometric="rgb")
    assert probe_header(ImageSource.of(grey)).channels == ("grey",)
    np.testing.assert_array_equal(read(grey)[0], SCENE)


def test_a_palette_png_shows_its_colours_and_not_their_indices(tmp_path):
    picture = Image.fromarray(np.array([[0, 1]], np.uint8)).convert("P")
    picture.putpalette([200, 0, 0, 0, 0, 90])
    picture.save(tmp_path / "a.png")
    assert read(tmp_path / "a.png", RGB).tolist() == [[[200, 0]], [[0, 0]], [[0, 90]]]


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_jpeg_is_read_by_content_whatever_its_name(tmp_path, mode):
    Image.fromarray(SMALL).convert(mode).save(tmp_path / "a.png", "JPEG", quality=100)
    assert np.abs(read(tmp_path / "a.png")[0] - SMALL.astype(int)).max() <= 3


def test_three_channels_never_reach_a_one_channel_assay(tmp_path):
    path = tiff(tmp_path / "a.tif", np.moveaxis(COLOUR, 0, -1), photometric="rgb")
    assert match_channels(probe_header(ImageSource.of(path)), ["grey"]).channels == RGB
    with pytest.raises(ImageError, match="in colour, but the assay needs one channel"):
        read(path)
    with pytest.raises(ImageError, match="channels are grey, but the assay needs red, green"):
        read(tiff(tmp_path / "b.tif"), RGB)


@pytest.mark.parametrize(
    ("found", "numbers", "wanted", "matched"),
    [
        (["grey"], (), ["DAPI"], ["DAPI"]),
        (["DAPI"], (), ["grey"], ["grey"]),
        (["ch1"], (), ["DAPI"], ["DAPI"]),
        (["gfp", "dapi"], (), ["DAPI", "GFP"], ["GFP", "DAPI"]),
        (["GFP", "DAPI"], (2, 1), ["ch1", "ch2"], ["ch2", "ch1"]),
        (["GFP"], (), ["DAPI"], ["GFP"]),
        (["ch2"], (), ["ch1"], ["ch2"]),
        (["GFP"], (2,), ["ch1"], ["GFP"]),
        (["ch1", "ch2"], (), ["DAPI", "GFP"], ["ch1", "ch2"]),
        (["DAPI", "GFP"], (), ["grey"], ["DAPI", "GFP"]),
    ],
)
def test_stains_are_matched_but_never_guessed(found, numbers, wanted, matched):
    assert match_channels(Header(1, 1, tuple(found), numbers), wanted).channels == tuple(matched)


def test_planes_are_projected_and_channels_come_in_the_assays_order(tmp_path):
    paths = [tiff(tmp_path / f"{n}.tif", plane) for n, plane in enumerate(COLOUR)]
    source = ImageSource(tuple(map(Part, paths, ["GFP", "DAPI", "GFP"])))
    assert read_header(source) == Header(24, 32, ("GFP", "DAPI"), depth=2)
    for projection, project in (("max", np.max), ("mean", np.mean)):
        expected = [COLOUR[1], project(COLOUR[::2], axis=0)]
        np.testing.assert_array_equal(read_image(source, ["DAPI", "GFP"], projection), expected)


def test_a_tinted_export_is_its_stain_but_a_colour_camera_keeps_its_colours(tmp_path):
    blue = tiff(tmp_path / "a.tif", np.dstack([0 * SMALL, 0 * SMALL, SMALL]))
    pair = ImageSource((Part(blue, "DAPI"), Part(tiff(tmp_path / "b.tif", SMALL), "GFP")))
    np.testing.assert_array_equal(read_image(pair, ["DAPI"], "max")[0], SMALL)
    np.testing.assert_array_equal(read_image(ImageSource(pair.parts[:1]), RGB, "max")[2], SMALL)


def test_the_file_at_fault_is_named(tmp_path):
    good, odd = tiff(tmp_path / "good.tif"), tiff(tmp_path / "odd.tif", SCENE[:9])
    with pytest.raises(ImageError, match=r"odd\.tif is 32 × 9 px"):
        read_header(ImageSource((Part(good, "a"), Part(odd, "b"))))
    Path(odd).write_bytes(b"")
    with pytest.raises(ImageError, match=r"odd\.tif: it is empty"):
        read_header(ImageSource((Part(good, "a"), Part(odd, "b"))))


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    tiff(folder / "plain.tif")
    tiff(folder / "packed.tif", compression="deflate")
    tiff(folder / "stack.tif", COLOUR, imagej=True, metadata={"axes": "ZYX"})
    for suffix in ("png", "jpg"):
        Image.fromarray(SMALL).save(folder / f"picture.{suffix}")
    return sorted(folder.iterdir())


def test_files_cut_short_are_refused(samples, tmp_path):
    for sample in samples:
        for share in (0.01, 0.5, 0.8):
            content = sample.read_bytes()
            (tmp_path / "cut").write_bytes(content[: int(share * len(content))])
            with pytest.raises(ImageError):
                read(tmp_path / "cut")


@given(st.integers(0, 4), st.lists(st.tuples(st.integers(0, 300), st.integers(0, 255)), max_size=4))
def test_any_damage_gives_pixels_or_an_image_error(samples, which, changes):
    content = bytearray(samples[which].read_bytes())
    for place, value in changes:
        content[place] = value
    path = samples[0].with_name("damaged")
    path.write_bytes(content)
    try:
        assert read(path).ndim == 3
    except ImageError as error:
        assert str(error)


def test_a_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "a.tif")
    for function in (read_header, content_digest):
        with pytest.raises(ImageError, match="not a regular file"):
            function(ImageSource.of(tmp_path / "a.tif"))


def test_storage_trouble_is_not_blamed_on_the_image(tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError):
        read(tmp_path / "gone.tif")

    def fail(*_, **__):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(tifffile.FileHandle, "read_array", fail)
    with pytest.raises(OSError, match="Input/output"):
        read(tiff(tmp_path / "a.tif"))


def test_huge_images_are_refused_from_their_headers(tmp_path):
    with tifffile.TiffFile(tiff(tmp_path / "a.tif", metadata=None), mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages[0].tags[tag].overwrite(60_000)
    png = bytearray(imagecodecs.png_encode(SMALL))
    png[16:24] = struct.pack(">II", 60_000, 60_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "a.png").write_bytes(png)
    for path in tmp_path.iterdir():
        with pytest.raises(ImageError, match="60000 × 60000 px, is past the limit"):
            read_header(ImageSource.of(path))


def test_the_digest_follows_content_and_channels_but_not_paths(tmp_path):
    a, copy = tiff(tmp_path / "a.tif"), tiff(tmp_path / "copy.tif")
    b = tiff(tmp_path / "b.tif", SCENE + 1)

    def digest(*parts):
        return content_digest(ImageSource(parts))

    assert digest(Part(a, "x"), Part(b, "y")) == digest(Part(b, "y"), Part(copy, "x"))
    assert digest(Part(a, "x"), Part(b, "y")) != digest(Part(a, "y"), Part(b, "x"))
    others = Part(a), Part(b), Part(a, time=1), Part(a, series=1)
    assert len({digest(part) for part in others}) == 4


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("levels", [(0, 255, 128, 255, 128, 255), (16, 235, 128, 240, 128, 240)])
def test_luminance_and_chroma_become_colours(tmp_path, planar, levels):
    colours = (COLOUR // 16).astype(np.uint8)
    full = np.array(Image.fromarray(np.dstack(colours)).convert("YCbCr"), float)
    black, white = np.array(levels[::2]), np.array(levels[1::2])
    coded = (full - [0, 128, 128]) * (white - black) / [255, 127, 127] + black
    stored = np.moveaxis(coded.round().astype(np.uint8), 2, 0 if planar else 2)
    options = {"photometric": "ycbcr", "planarconfig": "separate" if planar else "contig"}
    with tifffile.TiffFile(tiff(tmp_path / "a.tif", stored, **options), mode="r+") as file:
        file.pages[0].tags["ReferenceBlackWhite"].overwrite([n for v in levels for n in (v, 1)])
    assert np.abs(read(tmp_path / "a.tif", RGB) - colours.astype(int)).max() <= 4


def test_a_digest_changes_only_where_the_pixels_were_once_misread(tmp_path):
    def as_released(path):
        whole = xxhash.xxh3_128_hexdigest(Path(path).read_bytes())
        return xxhash.xxh3_128_hexdigest(json.dumps([None, None, 0, 0, whole]).encode())

    colours = np.dstack([SMALL] * 3)
    (tmp_path / "cut.tif").write_bytes(b"II*\0")
    for path, is_kept in {
        tiff(tmp_path / "grey.tif"): True,
        tmp_path / "cut.tif": True,
        tiff(tmp_path / "jpeg.tif", colours, photometric="ycbcr", compression="jpeg"): True,
        tiff(tmp_path / "raw.tif", colours, photometric="ycbcr"): False,
    }.items():
        assert (content_digest(ImageSource.of(path)) == as_released(path)) == is_kept


def test_picking_a_plane_decodes_no_other(tmp_path, monkeypatch):
    planes = np.stack([SCENE + n for n in range(9)])
    deep = [Part(tiff(tmp_path / "z.tif", planes, imagej=True, metadata={"axes": "ZYX"}), "DAPI")]
    files = [Part(tiff(tmp_path / f"{n}.tif", planes[n]), "GFP") for n in range(4)]
    decoded, decode = [], tifffile.TiffPage.asarray
    monkeypatch.setattr(
        tifffile.TiffPage, "asarray", lambda *a, **k: decoded.append(1) or decode(*a, **k)
    )
    for z, expected in {0: [0, 0], 2: [2, 2], 7: [7, 3], 99: [8, 3]}.items():
        picked = read_image(ImageSource((*deep, *files)), ["DAPI", "GFP"], z)
        np.testing.assert_array_equal(picked, planes[expected])
    assert len(decoded) == 4 * 2
