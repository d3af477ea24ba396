import subprocess
import sys

import pytest

from oddwell import Client, Fit, RunStatus
from oddwell.errors import NotFoundError, OddwellError
from tests.support.lab import ASSAY, TRAINED, decisions, read_table
from tests.support.servers import free_port


def test_importing_oddwell_loads_nothing_else():
    script = (
        "import sys; known = set(sys.modules); import oddwell; print(*sys.modules.keys() - known)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names == {"oddwell"}


def test_a_script_trains_screens_and_refits_with_no_service(ledger, pictures, tmp_path):
    lab = Client(ledger.settings.home)
    fit = lab.train(str(pictures.labels), ASSAY, false_reject=0.1)
    assert isinstance(fit, Fit) and isinstance(lab.status(fit.run), RunStatus)
    assert (fit.outcome, fit.version) == ("promoted", 2)
    assert 0 <= fit.figures["known"] <= 1

    run = lab.submit(pictures.plate, ASSAY, platemap=pictures.platemap)
    assert lab.submit(pictures.plate, ASSAY) == run
    assert set(lab.decisions(run).outcome) == {"pending"}
    lab.cancel(run)
    with pytest.raises(OddwellError, match="cancelled"):
        lab.wait(run)
    lab.resume(run)
    assert lab.wait(run).done == 48
    assert lab.status(run).model_version == 2

    table = lab.decisions(run)
    assert table.novelty.tolist() == decisions(ledger, run).novelty.tolist()
    assert set(table.phenotype.dropna()) == set(TRAINED)
    assert {"007", "NA"} <= set(lab.decisions(run, "compound").compound)
    assert lab.export(run, tmp_path / "wells.csv", "well") == 24
    exported = [row["outcome"] for row in read_table(tmp_path / "wells.csv")]
    assert exported == lab.decisions(run, "well").outcome.tolist()
    assert lab.refit(ASSAY).outcome == "unchanged"
    with pytest.raises(NotFoundError):
        lab.status("other")


def test_waiting_can_be_given_up(ledger, pictures):
    lab = Client(ledger.settings.home, broker_url=f"redis://127.0.0.1:{free_port()}")
    with pytest.raises(TimeoutError, match=r"0 of 48 images\. No worker is alive"):
        lab.wait(lab.submit(pictures.plate, ASSAY), timeout=0)


def test_submitting_a_cancelled_run_again_resumes_it_unless_a_key_is_repeated(ledger, pictures):
    client = Client(ledger.settings.home)
    run = client.submit(pictures.plate, ASSAY, idempotency_key="once")
    client.cancel(run)
    assert client.submit(pictures.plate, ASSAY, idempotency_key="once") == run
    assert client.status(run).state == "cancelled"
    assert client.submit(pictures.plate, ASSAY) == run
    assert client.status(run).state == "running"
