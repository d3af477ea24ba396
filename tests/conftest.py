import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

# As in a worker. On small matrices, threads that wait for a busy core take ten times as long.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
# A suite started in the background would hand its children an ignored Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)

pytest_plugins = ["tests.support.fixtures", "tests.support.browser", "tests.support.review"]
pytest_plugins += ["tests.support.plates"]
pytest.register_assert_rewrite("tests.support")

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public image sets, which the project does not ship."""
    folder = os.environ.get("ODDWELL_TEST_DATA")
    if not folder:
        pytest.skip("ODDWELL_TEST_DATA does not name a folder of real images")
    return Path(folder).resolve()
