import json

import pytest

from oddwell.errors import ImageError, InputError
from oddwell.imaging.preprocessing import Preprocessing
from oddwell.imaging.source import Header

STAINS = Header(1080, 1080, ("DNA", "actin", "tubulin"))


def test_settings_follow_most_of_the_images():
    settings = Preprocessing.suggest([Header(64, 64, ("grey",)), STAINS, STAINS])
    assert settings.channels == STAINS.channels
    assert len(settings.tile_boxes()) == 4


def test_settings_survive_json():
    settings = Preprocessing.suggest([STAINS], channels=["actin"], projection="mean", grid=3)
    assert Preprocessing.from_json(json.loads(json.dumps(settings.to_json()))) == settings
    assert (settings.channels, len(settings.tile_boxes())) == (("actin",), 9)


@pytest.mark.parametrize(
    ("headers", "options", "cause"),
    [
        ([], {}, "no readable image"),
        ([STAINS], {"channels": ["GFP"]}, "no channel GFP"),
        ([STAINS], {"projection": "sum"}, "'sum'"),
    ],
)
def test_impossible_settings_are_refused(headers, options, cause):
    with pytest.raises(InputError, match=cause):
        Preprocessing.suggest(headers, **options)


def test_an_image_may_differ_a_little_but_not_in_scale_or_stains():
    settings = Preprocessing.suggest([STAINS], channels=["actin", "DNA"])
    settings.check(Header(1024, 1100, ("DNA", "GFP", "actin")))
    with pytest.raises(ImageError, match=r"2160 × 2160 px, but .* 1080 × 1080"):
        settings.check(Header(2160, 2160, STAINS.channels))
    with pytest.raises(ImageError, match="needs actin, DNA"):
        settings.check(Header(1080, 1080, ("DNA",)))
