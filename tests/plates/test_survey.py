import os
from itertools import product
from pathlib import Path

import pytest

from oddwell.errors import InputError
from oddwell.imaging.reading import content_digest, read_header, read_image
from oddwell.plates.maps.platemap import PlateMap
from oddwell.plates.survey import survey


def contents(found):
    return {i.place: [part.channel for part in i.source.parts] for i in found.images}


def problems(found):
    return {image.place: image.problem for image in found.images if image.problem}


def index(plate, *channels, files=()):
    entries = "".join(
        f'<Entry ChannelID="{n}"><ChannelName>{name}</ChannelName></Entry>'
        for n, name in enumerate(channels, start=1)
    )
    images = "".join(f"<Image><URL>{file}</URL></Image>" for file in files)
    return f'<Data xmlns="x"><Plate><PlateID>{plate}</PlateID></Plate>{entries}{images}</Data>'


def within(folder):
    def allowed(path):
        if not path.is_relative_to(folder):
            raise InputError(f"{path} is outside")

    return allowed


def test_a_missing_file_shifts_no_pair(lay_out):
    names = [f"P1/A0{well}_s1_w{wave}.tif" for well, wave in product((1, 2, 3), (1, 2))]
    found = survey(lay_out(*names[:2], *names[3:]))
    assert problems(found) == {"P1 A02 site 1": "channel ch1 is missing"}
    assert [Path(file).name for file in found.images[2].source.files] == [n[3:] for n in names[4:]]
    assert "A02 site 1: channel ch1 is missing" in found.problems[0]


def test_gaps_keep_their_site_numbers_and_are_counted(lay_out):
    found = survey(lay_out("P1/B02_s1.tif", "P1/B02_s3.tif", "P1/B03_s2.tif", "P1/B03_s3.tif"))
    assert [image.site for image in found.images] == [1, 3, 2, 3]
    assert (found.plates[0].found, found.plates[0].expected) == (4, 6)
    assert found.problems == ["P1: found 4 of 6 expected fields. Missing: B02 site 2, B03 site 1."]


def test_empty_doubled_and_shallow_fields_fail_alone(lay_out):
    names = [f"P1/r01c0{c}f01p0{z}-ch1sk1fk1fl1.tiff" for c, z in product((1, 2, 3, 4), (1, 2))]
    folder = lay_out(*names[:-1], names[2].replace(".tiff", ".tif"))
    (folder / names[0]).write_bytes(b"")
    faults = problems(survey(folder))
    assert list(faults) == ["P1 A01 site 1", "P1 A02 site 1", "P1 A04 site 1"]
    for fault, words in zip(faults.values(), ("0 bytes", "doubled", "1 z plane of 2"), strict=True):
        assert words in fault


def test_every_file_is_accounted_for(lay_out):
    strays = ["Thumbs.db", ".DS_Store", "._x_A01_w1.tif", "x_A01_w1_thumb.tif", "map.png", "a.ims"]
    folder = lay_out("x_A01_w1.tif", "x_A01_w2.tif", *strays)
    found = survey(folder)
    assert len(found.images) == 1
    assert sorted(Path(path).name for path, _ in found.ignored) == sorted(strays)
    assert "map.png" in found.problems[0] and "a.ims" in found.problems[1]


def test_adding_images_changes_no_identity(lay_out):
    (before,) = survey(lay_out("P1/B02_s1.tif")).images
    after = survey(lay_out("P1/A01_s1.tif", "P0/B02_s1.tif")).images[-1]
    assert (after.source, after.to_json()) == (before.source, before.to_json())
    assert content_digest(after.source) == content_digest(before.source)


@pytest.mark.parametrize(
    ("file", "plate"),
    [
        ("007__2024-01-02T10_00_00-Measurement 1/Images/r01c01f01p01-ch1sk1fk1fl1.tiff", "007"),
        ("Run 4/images/r03c07/r03c07f01p01-ch01t01.tiff", "Run 4"),
        ("exp_Plate_12/TimePoint_1/ZStep_1/exp_A01_s1.TIF", "exp_Plate_12"),
        ("monday/BR00123_A01_s1.tif", "BR00123"),
        ("P1/A01/A01_s1.tif", "P1"),
        ("export/0108_F16_T0001F005L01A06Z01C06.tif", "0108"),
    ],
)
def test_a_plate_has_one_name_from_any_folder(lay_out, file, plate):
    root = lay_out(f"screen/{file}") / "screen"
    for path in (root.parent, root, root / file.partition("/")[0]):
        assert [image.plate for image in survey(path).images] == [plate]


def test_plates_are_never_merged(lay_out):
    root = lay_out(
        "flat/a_A01.tif", "flat/b_A01.tif", "mon/0108_A01f00d0.tif", "tue/0108_A01f00d0.tif"
    )
    assert [plate.name for plate in survey(root).plates] == ["a", "b", "0108 (mon)", "0108 (tue)"]


def test_a_plate_map_chooses_between_folder_and_prefix(lay_out):
    root = lay_out("monday/alpha_A01.tif")
    assert survey(root).images[0].plate == "monday"
    assert survey(root, platemap=PlateMap({"alpha": {}})).images[0].plate == "alpha"


def test_channel_numbers_that_differ_between_plates_are_named_by_the_index(lay_out):
    names = [f"r01c01f01p01-ch{n}sk1fk1fl1.tiff" for n in (1, 2)]
    root = lay_out(*(f"{plate}/Images/{name}" for plate in "ab" for name in names))
    (root / "a/Images/Index.xml").write_text(index("A", "DAPI", "GFP", files=[*names, "lost.tiff"]))
    (root / "b/Images/Index.idx.xml").write_text(index("B", "GFP", "DAPI"))
    found = survey(root)
    assert contents(found) == {"A A01 site 1": ["DAPI", "GFP"], "B A01 site 1": ["GFP", "DAPI"]}
    assert "1 of the 3 files in its index not found: lost.tiff" in found.problems[0]


@pytest.mark.parametrize(
    ("file", "sidecar", "text"),
    [
        (
            "r01c01f01p01-ch2sk1fk1fl1.tiff",
            "Index.xml",
            '<Entry ChannelID="1"><ImageResolutionX Unit="m">1.3E-06</ImageResolutionX></Entry>'
            '<Image><ChannelID>2</ChannelID><ImageResolutionX Unit="m">6.5E-07</ImageResolutionX>'
            "</Image>",
        ),
        (
            "7_A01_T0001F001L01A01Z01C01.tif",
            "MeasurementDetail.mrf",
            '<MeasurementChannel Ch="1" HorizontalPixelDimension="0.65"/>',
        ),
        ("A - 1(fld 1).tif", "p.xdce", '<ObjectiveCalibration pixel_width="0.65" unit="µm"/>'),
    ],
)
def test_sidecars_give_the_pixel_size(lay_out, file, sidecar, text):
    root = lay_out(file)
    (root / sidecar).write_text(f"<Data>{text}</Data>", "utf-8")
    assert read_header(survey(root).images[0].source).pixel_size == 0.65


def test_a_hostile_index_is_reported_and_the_images_kept(lay_out):
    root = lay_out("P1/r01c01f01p01-ch1sk1fk1fl1.tiff")
    (root / "P1/Index.xml").write_text('<!DOCTYPE x [<!ENTITY a "b">]>' + index("&a;"))
    found = survey(root)
    assert contents(found) == {"P1 A01 site 1": ["ch1"]}
    assert "Index.xml cannot be read" in found.problems[0]


def test_a_failed_autofocus_is_expected_though_it_left_no_file(lay_out):
    root = lay_out("7_A01_T0001F001L01A01Z01C01.tif")
    record = '<MeasurementRecord Type="ERR" Row="1" Column="2" FieldIndex="1"/>'
    (root / "MeasurementData.mlf").write_text(f"<Data>{record}</Data>")
    assert survey(root).problems == ["7: found 1 of 2 expected fields. Missing: A02 site 1."]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (  # projections give way to planes, and channels differ in depth
            ["TimePoint_1/A01_w1.tif", "TimePoint_1/A01_w2.tif"]
            + [f"TimePoint_1/ZStep_{z}/A01_w1.tif" for z in (0, 1, 2)],
            {"P1 A01": ["ch1", "ch1", "ch2"]},
        ),
        (["B03_F01.tif", "B04_F01.tif"], {"P1 B03 site 1": [None], "P1 B04 site 1": [None]}),
        (["B03_F01.tif", "B03_F02.tif"], {"P1 B03 site 1": [None], "P1 B03 site 2": [None]}),
        (["F01.tif", "F02.tif"], {"P1 F01": [None], "P1 F02": [None]}),
        (
            ["TimePoint_1/A01.tif", "TimePoint_2/A01.tif"],
            {"P1 A01 time 1": [None], "P1 A01 time 2": [None]},
        ),
        (
            [f"7_A01_T0001F001L01A0{action}Z01C01.tif" for action in (1, 2)],
            {"7 A01 site 1": ["ch1", "ch1 L01A02"]},
        ),
        (
            [f"scan_Plate_{kind}_p00_0_A01f00d0.TIF" for kind in "RD"],
            {"P1 A01 site 0": ["ch0"]},
        ),
        (
            ["B1_01_1_1_GFP_001.tif", "B1_02_1_1_GFP_001.tif"],
            {"P1 (read 01) B01 site 1": ["GFP"], "P1 (read 02) B01 site 1": ["GFP"]},
        ),
        (
            [f"{c}/V_C4_1_00d{h}h00m.tif" for c in ("Green", "Phase") for h in ("00", "12")]
            + ["Phase/V_MASK_C4_1_00d00h00m.tif"],
            {f"V C04 site 1 time {time}": ["Green", "Phase"] for time in (1, 2)},
        ),
        (
            [f"B2--W00014--P00001--Z0000{z}--T00000--405.tif" for z in (0, 1)],
            {"P1 B02 site 1": ["ch405", "ch405"]},
        ),
    ],
)
def test_gathering(lay_out, names, expected):
    found = survey(lay_out(*(f"P1/{name}" for name in names)))
    assert contents(found) == expected
    assert not found.problems


@pytest.mark.parametrize(
    "names",
    [
        ["cell 1.png", "cell 2.png", "vitamin_B12.png"],
        ["H1_11_3.jpg", "H1_12_3.jpg", "H1_13_3.jpg"],
        ["green/a.png", "red/a.png"],
    ],
)
def test_loose_images_get_no_wells(lay_out, names):
    found = survey(lay_out(*names))
    assert [(i.plate, i.well, i.problem) for i in found.images] == [(None,) * 3] * len(names)


def test_one_image(lay_out):
    found = survey(lay_out("P1/B03_s2.tif", "P1/B04_s2.tif") / "P1/B03_s2.tif")
    assert list(contents(found)) == ["P1 B03 site 2"]


def test_a_pattern_gathers_images_without_wells(lay_out):
    root = lay_out(*(f"leaf {n} ({c}).tif" for n in (1, 2) for c in ("uv", "vis")), "notes.tif")
    found = survey(root, pattern="{image} ({channel})")
    assert list(contents(found).values()) == [["uv", "vis"]] * 2
    assert "notes.tif" in found.problems[0]


def test_a_folder_a_phenotype(lay_out):
    root = lay_out("green/P1_A01_w1.tif", "green/P1_A01_w2.tif", "red/more/a.png", "stray.png")
    (root / "rare").mkdir()
    found = survey(root, labelled=True)
    assert [(i.label, i.plate, len(i.source.parts)) for i in found.images] == [
        ("green", "P1", 2),
        ("red", None, 1),
    ]
    assert "rare holds no images" in found.problems[0] and "stray.png" in found.problems[1]


@pytest.mark.parametrize(
    ("link", "target"), [("a.tif", "out/b.tif"), ("more", "out"), ("Index.xml", "out/b.tif")]
)
def test_links_cannot_lead_outside(lay_out, link, target):
    root = lay_out("in/x.tif", "out/b.tif")
    (root / "in" / link).symlink_to(root / target)
    for path in (root / "in", root / "in/../out", root / "in" / link):
        with pytest.raises(InputError, match="is outside"):
            survey(path, allowed=within(root / "in"))


def test_a_link_is_shown_by_its_name_but_read_where_it_led(lay_out):
    root = lay_out("store/123")
    (root / "P1").mkdir()
    (root / "P1/A01.tif").symlink_to(root / "store/123")
    (root / "P1/loop").symlink_to(root / "P1")
    (image,) = survey(root / "P1", allowed=within(root)).images
    assert (image.file, image.source.files) == (f"{root}/P1/A01.tif", [f"{root}/store/123"])


def test_sidecars_above_the_permitted_folder_stay_unread(lay_out):
    root = lay_out("P1/Images/r01c01f01p01-ch1sk1fk1fl1.tiff")
    (root / "P1/Index.xml").write_text(index("named"))
    images = root / "P1/Images"
    assert survey(images).images[0].plate == "named"
    assert survey(images, allowed=within(images)).images[0].plate == "P1"


def test_odd_entries_do_not_stop_a_survey(lay_out):
    root = lay_out("good.tif", os.fsdecode(b"caf\xe9.tif"))
    os.mkfifo(root / "pipe.tif")
    (root / "dead.tif").symlink_to(root / "nowhere")
    found = survey(root)
    assert [image.problem for image in found.images] == [
        *("dead.tif does not exist", None, "pipe.tif is not a regular file")
    ]
    assert "rename it" in found.problems[0]


def test_paths_that_cannot_be_surveyed(lay_out):
    root = lay_out("a.docx", "deep/" * 40 + "a.tif")
    for name, message in (
        ("no", "does not exist"),
        ("a.docx", "is not a"),
        ("deep", "nested past"),
    ):
        with pytest.raises(InputError, match=message):
            survey(root / name)


def test_real_exports(real_data):
    found = survey(real_data / "exports")
    assert {p.name: (p.wells, p.found, p.expected, p.channels) for p in found.plates} == {
        "CV8000-Minimal-DataSet-2C-3W-4S-FP2-stack": (3, 12, 12, ["405", "488"]),
        "9987_Plate_3420": (1, 1, 1, []),
        "9987_Plate_3434": (2, 4, 4, ["DAPI", "FITC", "Texas Red"]),
        "9987_Plate_3435": (2, 8, 8, ["DAPI", "FITC"]),
        "1697": (1, 4, 4, ["ch1", "ch2", "ch3"]),
        "Test_Sample_BALL": (1, 2, 2, ["Fluorescein (FITC)"]),
    }
    assert found.problems == [
        "9987_Plate_3434: no file of channel Cy5, which its settings list.",
        "9987_Plate_3435: no file of channel Texas Red, Cy5, which its settings list.",
    ]
    sizes = {image.plate[:6]: image.source.parts[0].pixel_size for image in found.images}
    assert (sizes["CV8000"], sizes["Test_S"]) == (0.325, 1.19595)
    for image in {image.plate: image for image in found.images}.values():
        header = read_header(image.source)
        pixels = read_image(image.source, header.channels, "max")
        assert pixels.shape == (len(header.channels), header.height, header.width)
        alone = survey(Path(image.file).parent)
        assert {other.plate for other in alone.images} == {image.plate}
