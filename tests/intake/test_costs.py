"""What a submission loads, opens and holds."""

import os
import pickle
import subprocess
import sys
import threading
import time
import tracemalloc
from collections import Counter
from pathlib import Path

import numpy as np
import tifffile

from oddwell.imaging.file_states import read_state
from oddwell.intake.fingerprints import listing_fingerprint
from oddwell.plates.overlapping import overlapped
from oddwell.plates.survey import survey

SLOW_TO_LOAD = {"cv2", "pandas", "scipy", "sklearn", "zarr", "openpyxl", "PIL", "nd2"}


def test_submitting_tiffs_with_a_text_map_loads_no_slow_library(corner, tmp_path):
    (platemap := tmp_path / "map.csv").write_text("well,compound\nA02,DMSO\nB02,x\n")
    script = f"""
import sys
from pathlib import Path
from oddwell.intake.assays import Imaging
from oddwell.intake.submit import Request, submit
from oddwell.ledger.database import Ledger
from oddwell.settings import Settings
folder, platemap, home = map(Path, sys.argv[1:])
request = Request(folder, "new", "tester", platemap=platemap, new_assay=Imaging())
assert submit(Ledger(Settings(home)), request).is_new
print(*{SLOW_TO_LOAD} & set(sys.modules))
"""
    command = [sys.executable, "-c", script, corner, platemap, tmp_path / "home"]
    assert subprocess.check_output(command, text=True).split() == []


def test_no_file_is_looked_at_twice_for_its_state(corner, monkeypatch):
    looks, stat = Counter(), os.stat

    def counted(path, **options):
        looks[str(path)] += 1
        return stat(path, **options)

    monkeypatch.setattr(os, "stat", counted)
    found = survey(corner)
    listing_fingerprint(found.images)
    monkeypatch.undo()
    for (part,) in (image.source.parts for image in found.images):
        assert looks[part.path] == 1
        assert (part.size, part.modified_ns) == read_state(Path(part.path))


def test_calls_that_wait_overlap_and_keep_their_order():
    together = threading.Barrier(4, timeout=30)

    def call(number):
        if number < 10:
            time.sleep(0.002)
        elif number < 14:
            together.wait()
        return -number

    assert overlapped(call, range(16)) == [-number for number in range(16)]


def test_a_survey_holds_its_files_in_less_room_than_their_paths(tmp_path):
    tifffile.imwrite(original := tmp_path / "original.tif", np.zeros((8, 8), np.uint8))
    (plate := tmp_path / "plate").mkdir()
    fields = [f"plate_{row}{column:02}" for row in "ABCDEFGHIJKLMNOP" for column in range(1, 25)]
    names = [f"{field}_w{channel}" for field in fields for channel in "123"]
    for name in names:
        os.link(original, plate / f"{name}.tif")
        os.link(original, plate / f"{name}_thumb.tif")
    found = survey(plate)
    assert [Path(file).stem for image in found.images for file in image.source.files] == names
    assert [Path(file).stem for file, _ in found.ignored] == [f"{name}_thumb" for name in names]
    assert len(found.ignored) == len(names)

    tracemalloc.start()
    copy = pickle.loads(pickle.dumps(found))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 2 * sum(len(file) for image in copy.images for file in image.source.files)
