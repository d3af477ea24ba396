"""Makes the fixtures beside it. It runs only with commit 2b82917 on the path, and never again.

All images are simulated. The lab is made in /lab, which the tests swap for a folder of their own.
"""

import io
import json
import shutil
import socket
import sqlite3
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import cv2
import numpy as np
import pandas as pd
from oddwell.workflows import export, refit, runs, submit, train, upkeep
from oddwell.workflows.review import labelling, phenotypes
from oddwell.workflows.review.queue import Queue
from oddwell.workflows.work.worker import Worker

from oddwell.features.extractor import Extractor
from oddwell.features.network import build_network
from oddwell.imaging.preprocessing import Preprocessing
from oddwell.imaging.source import Header
from oddwell.ledger.database import Ledger
from oddwell.rejection.methods import METHODS, make_rejector
from oddwell.rejection.model import ScreeningModel
from oddwell.settings import Settings
from oddwell.simulation.fields import draw_field

HERE, LAB, ASSAY = Path(__file__).parent, Path("/lab"), "fungus"
TRAINED = ("normal growth", "no germination", "dense branching")
random = np.random.default_rng(0)
socket.gethostname = lambda: "lab"


def draw(plate, rows, columns, sites):
    (LAB / plate).mkdir(parents=True)
    for letter, label in zip("ABCDE", rows, strict=False):
        for column in range(1, columns + 1):
            for site in range(1, sites + 1):
                file = LAB / plate / f"{plate}_{letter}{column:02}_s{site}.png"
                cv2.imwrite(str(file), (draw_field(label, random, size=160) >> 4).astype("u1"))
                solvent = {"compound": "DMSO", "dose": None, "role": "negative"}
                sample = {"compound": f"SIM-{letter}", "dose": f"{3**column} uM", "role": "sample"}
                place = {"file": file, "plate": plate, "well": f"{letter}{column:02}", "site": site}
                yield place | {"label": label} | (solvent if letter == "A" else sample)


def drain(ledger):
    upkeep.keep_up(ledger)
    while Worker(ledger).take_job():
        pass


def make_lab():
    labels = pd.DataFrame(draw("training", TRAINED, 6, 1)).drop(columns="dose")
    labels.to_csv(LAB / "labels.csv", index=False)
    plate = pd.DataFrame(draw("first", (*TRAINED, "curled hyphae", "beaded hyphae"), 4, 2))
    platemap = plate[["well", "compound", "dose", "role"]].drop_duplicates()
    platemap.to_csv(LAB / "map.csv", index=False)
    list(draw("waiting", TRAINED, 3, 1))
    (LAB / "first" / "first_C04_s2.png").write_bytes(b"damaged")

    ledger = Ledger(Settings(LAB / "home", timezone="UTC"))
    train.train(ledger, LAB / "labels.csv", ASSAY, "tester", train.Recipe(correct_plates=True))
    drain(ledger)
    submit.submit(ledger, submit.Request(LAB / "first", ASSAY, "tester", platemap=LAB / "map.csv"))
    drain(ledger)
    database = sqlite3.connect(LAB / "home" / "ledger.sqlite")
    rows = database.execute("SELECT id FROM images WHERE file LIKE '%first_D%' ORDER BY id")
    curled = [id_ for (id_,) in rows]
    labelling.label_images(ledger, ASSAY, curled[:5], "tester", "phenotype", "curled")
    labelling.label_images(ledger, ASSAY, curled[5:], "tester", "phenotype", "coiled")
    slip = labelling.label_images(ledger, ASSAY, curled[:2], "tester", "artefact")
    labelling.undo(ledger, slip.stroke_id, "tester")
    labelling.label_images(ledger, ASSAY, [curled[-1] + 1], "tester", "unsure")
    phenotypes.merge_phenotypes(ledger, ASSAY, "coiled", "curled")
    refit.request_refit(ledger, ASSAY, "tester")
    drain(ledger)
    runs.rescore(ledger, "first", 2)
    drain(ledger)
    request = submit.Request(LAB / "waiting", ASSAY, "tester", platemap=LAB / "map.csv")
    submit.submit(ledger, request)

    expected = LAB / "expected"
    for version in (1, 2):
        for level in export.LEVELS:
            file = expected / f"first-{version}-{level}.csv"
            export.export(ledger, "first", level, file, version=version)
    with ledger.read() as session:
        queue = Queue(1)
        waiting = queue.page(session, queue.overview(session), "novel", 0, 100)
    (expected / "queue.json").write_text(json.dumps(waiting))
    frozen = sqlite3.connect(LAB / "ledger.sqlite")
    database.backup(frozen)
    drain(ledger)
    for level in ("image", "well"):
        export.export(ledger, "waiting", level, expected / f"waiting-{level}.csv")

    # The weights are not ours to ship, so only the network's settings stay.
    (content,) = frozen.execute("SELECT content FROM networks").fetchone()
    np.savez(settings := io.BytesIO(), settings=np.load(io.BytesIO(content))["settings"])
    frozen.execute("UPDATE networks SET content = ?", [settings.getvalue()])
    frozen.commit()
    frozen.execute("VACUUM")
    frozen.close()
    shutil.rmtree(LAB / "home")
    with ZipFile(HERE / "lab.zip", "w", ZIP_DEFLATED) as archive:
        for file in sorted(filter(Path.is_file, LAB.rglob("*"))):
            archive.write(file, file.relative_to(LAB))


def make_models():
    labels = np.repeat(["a", "b", "c"], 24)
    centres = 3 * random.normal(size=(4, 1, 12))
    tiles = (centres[np.arange(96) // 24] + random.normal(size=(96, 2, 12))).astype("f4")
    wells, stored = (np.arange(96) // 2).astype(str), {"tiles": tiles}
    variants = {
        "gmm-pca": {"features": "pca", "components": 1},
        "gmm-outputs": {"features": "symmetrised", "naming": "head", "components": 1},
    }
    for name in (*METHODS, *variants):
        rejector = make_rejector("gmm" if name in variants else name, 0.05, variants.get(name, {}))
        X = tiles if rejector.reads_tiles else tiles.mean(axis=1)
        model = ScreeningModel.fit(rejector, X[:72], labels, wells[:72], wells[:72])
        stored[f"{name}/model"] = np.frombuffer(model.to_bytes(), "u1")
        decided = {"image": model.images.decide(X), "well": model.decide_wells(X, wells)[1]}
        for level, decisions in decided.items():
            stored |= {f"{name}/{level}/{key}": value for key, value in vars(decisions).items()}
    np.savez_compressed(HERE / "models.npz", **stored)


def make_vectors():
    fields = np.stack([draw_field(TRAINED[n % 3], random, size=160) for n in range(4)])
    stored = {"fields": fields}
    for name, pixels in {"grey": np.tile(fields[:1], (1, 6, 7)), "stains": fields}.items():
        header = Header(*pixels.shape[1:], tuple(f"ch{n}" for n in range(len(pixels))))
        network = build_network(Preprocessing.suggest([header]))
        extractor = Extractor(network)
        [found] = extractor.extract([extractor.prepare(pixels)])
        stored |= {f"{name}/vector": found.vector, f"{name}/tiles": found.tiles}
        stored[f"{name}/key"] = network.key
    np.savez_compressed(HERE / "vectors.npz", **stored)


if __name__ == "__main__":
    make_lab()
    make_models()
    make_vectors()
