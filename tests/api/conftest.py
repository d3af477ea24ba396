from dataclasses import replace

import pytest
from fastapi.testclient import TestClient

from oddwell.api.app import create_app


@pytest.fixture
def images(tmp_path):
    """An image folder of the test's own, open to the API beside the shared pictures."""
    (tmp_path / "images").mkdir()
    return tmp_path / "images"


@pytest.fixture
def api(ledger, pictures, images):
    ledger.settings = replace(ledger.settings, image_roots=(pictures.plate.parent, images))
    return TestClient(create_app(ledger, "127.0.0.1"), base_url="http://localhost")
