"""Building an assay's network once, and loading it on any worker."""

from functools import lru_cache
from pathlib import Path

from sqlalchemy import select

from oddwell.features.extractor import Extractor
from oddwell.features.network import Network, build_network
from oddwell.imaging.preprocessing import Preprocessing
from oddwell.ledger import jobs
from oddwell.ledger.database import Ledger, upsert
from oddwell.ledger.lookup import lock_assay
from oddwell.ledger.tables import Assay, StoredNetwork


def prepare_network(ledger: Ledger, job: jobs.Claim) -> None:
    with ledger.read() as session:
        assay = session.get_one(Assay, job.assay_id)
    folder = Path(assay.weights_folder) if assay.weights_folder else ledger.settings.weights
    network = build_network(Preprocessing.from_json(assay.preprocessing), folder)
    row = {"key": network.key, "content": network.to_bytes()}
    with ledger.write() as session:
        assay = lock_assay(session, job.assay_id)
        jobs.finish(session, job)
        if assay.network_id is None:
            session.execute(upsert(session, StoredNetwork).values(row).on_conflict_do_nothing())
            assay.network_id = session.scalar(select(StoredNetwork.id).filter_by(key=network.key))


@lru_cache(maxsize=2)
def load_extractor(ledger: Ledger, network_id: int) -> Extractor:
    with ledger.read() as session:
        content = session.get_one(StoredNetwork, network_id).content
    return Extractor(Network.from_bytes(content))
