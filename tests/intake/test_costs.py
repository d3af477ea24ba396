"""What a submission loads, opens and holds."""

import subprocess
import sys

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
