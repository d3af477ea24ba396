"""Runs whose images are never read: their features are a few simulated fields', jittered."""

import numpy as np
from sqlalchemy import delete, func, select, update

from oddwell.garbage import collect_seldom
from oddwell.imaging.source import ImageSource
from oddwell.intake.register import register
from oddwell.jobs import stages
from oddwell.jobs.worker import Worker
from oddwell.ledger import features
from oddwell.ledger.database import batches, insert_rows
from oddwell.ledger.lookup import find_assay, find_run
from oddwell.ledger.tables import Image, Job, Measures, Run, StoredFeatures
from oddwell.plates.maps.platemap import read_platemap
from oddwell.plates.survey import FoundImage, Survey
from oddwell.plates.wells import Well
from oddwell.screening import runs
from oddwell.training.train import FitSettings, train
from tests.support.lab import ASSAY, TRAINED, drain, draw_pictures, screen

WELLS = [Well(row, column) for row in range(16) for column in range(24)]


def seed(ledger):
    pictures = draw_pictures(ledger.settings.home / "pictures")
    train(ledger, pictures.labels, ASSAY, "benchmark", FitSettings(control=TRAINED[0]))
    drain(ledger)
    screen(ledger, pictures.plate, name="seed")


def register_run(ledger, name, images, sites):
    """With the map `<name>.csv` in the home. Its plates are numbered from `plate0`."""
    found = Survey()
    for number in range(images):
        plate, place = divmod(number, sites * len(WELLS))
        well, site = WELLS[place // sites], place % sites + 1
        file = f"/images/{name}/plate{plate}/plate{plate}_{well.name}_s{site}.tif"
        found.images.append(FoundImage(ImageSource.of(file), file, f"plate{plate}", well, site))
    register_found(ledger, name, found, read_platemap(ledger.settings.home / f"{name}.csv"))


def register_found(ledger, name, found, platemap=None):
    with ledger.write() as session:
        assay = find_assay(session, ASSAY)
        run = Run(assay_id=assay.id, name=name, purpose="screening", path="/images", notes=[])
        run.fingerprint, run.author, run.version_id = name, "benchmark", assay.active_version_id
        register(session, run, found, platemap)


def store_features(ledger, name, kinds, shares):
    """Each image shows a share of the phenotype in one row of the seed plate."""
    random = np.random.default_rng(list(name.encode()))
    with ledger.write() as session:
        run = find_run(session, name)
        stages.stop(session, run, "cancelled")
        session.execute(delete(Job).where(Job.run_id == run.id))
        seed = (
            select(StoredFeatures).join(Image).where(Image.run_id == find_run(session, "seed").id)
        )
        seeds = session.scalars(seed.order_by(Image.file)).all()
        vectors = features.load_vectors(session, [s.id for s in seeds]).reshape(4, 12, -1)
        measures = {
            row.features_id: row._asdict() for row in session.execute(select(Measures.__table__))
        }
        first_image = session.scalar(select(func.min(Image.id)).where(Image.run_id == run.id))
        first_id = session.scalar(select(func.max(StoredFeatures.id))) + 1
    spread = vectors.std(axis=1).mean(axis=0)
    shared = {"network_id": seeds[0].network_id, "contrast": seeds[0].contrast}
    shared |= {"tile_count": 1, "tiles": seeds[0].tiles, "quality": seeds[0].quality}
    tiny = _tiny_jpeg()
    for numbers in map(np.array, batches(range(len(kinds)), 5000)):
        kind, share = kinds[numbers], shares[numbers, None, None]
        drawn = random.integers(12, size=(len(numbers), 2))
        pairs = share * vectors[kind[:, None], drawn] + (1 - share) * vectors[0, drawn]
        kind = np.where(shares[numbers] > 0.5, kind, 0)
        jitter = 0.1 * spread * random.standard_normal((len(numbers), len(spread)), np.float32)
        rows = (
            shared
            | {
                "id": first_id + int(number),
                "digest": f"{(first_id + number) * 2654435761 % 2**32:08x}".ljust(32, "0"),
            }
            | {"vector": vector.astype(features.VECTOR).tobytes(), "thumbnail": tiny}
            for number, vector in zip(numbers, pairs.mean(axis=1) + jitter, strict=True)
        )
        with ledger.write() as session:
            insert_rows(session, StoredFeatures, rows)
            copied = (seeds[12 * k + int(n) % 12].id for n, k in zip(numbers, kind, strict=True))
            pairs = zip(numbers.tolist(), copied, strict=True)
            rows = (measures[id_] | {"features_id": first_id + number} for number, id_ in pairs)
            insert_rows(session, Measures, rows)
    with ledger.write() as session:
        own = Image.id - first_image + first_id
        digest = select(StoredFeatures.digest).where(StoredFeatures.id == own).scalar_subquery()
        linked = update(Image).values(features_id=own, digest=digest)
        session.execute(
            linked.where(Image.run_id == run.id), execution_options={"synchronize_session": False}
        )
    if ledger.engine.name == "postgresql":  # as autovacuum would have, over a real run's hours
        with ledger.engine.connect() as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")


def _tiny_jpeg():
    from oddwell.imaging.thumbnails import make_thumbnail

    return make_thumbnail(np.arange(256, dtype=np.uint16).reshape(1, 16, 16)).jpeg


def finish(ledger, name):
    """Anchors, image and well decisions, answers and plate verdicts."""
    collect_seldom()  # as a worker's process does
    runs.resume(ledger, name)
    with ledger.read() as session:
        worker = Worker(ledger, find_run(session, name).id)
    while worker.take_job():
        with ledger.read() as session:
            if (state := find_run(session, name).state) != "running":
                break
    assert state == "finished", state
