"""Building an assay's network once, and loading it on any worker."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from sqlalchemy import select

from oddwell.features.extractor import Extractor
from oddwell.features.network import Network, build_network
from oddwell.features.recipes import newest_recipe
from oddwell.imaging.preprocessing import Preprocessing
from oddwell.jobs import queue
from oddwell.ledger.database import Ledger, upsert
from oddwell.ledger.lookup import lock_assay, lock_run
from oddwell.ledger.tables import Assay, StoredNetwork


def prepare_network(ledger: Ledger, job: queue.Claim) -> None:
    with ledger.read() as session:
        assay = session.get_one(Assay, job.assay_id)
    folder = Path(assay.weights_folder) if assay.weights_folder else ledger.settings.weights
    preprocessing = Preprocessing.from_json(assay.preprocessing)
    network_id = assay.network_id or _store(ledger, build_network(preprocessing, folder))
    with ledger.write() as session:
        assay, run = lock_assay(session, job.assay_id), lock_run(session, job.run_id or 0)
        queue.finish(session, job)
        run.network_id = assay.network_id = assay.network_id or network_id


def with_newest_recipe(ledger: Ledger, network_id: int) -> int:
    """The id of the network that has the same weights and preprocessing, and the newest recipe."""
    network = _load(ledger, _key(ledger, network_id))
    return _store(ledger, replace(network, recipe=newest_recipe()))


def load_extractor(ledger: Ledger, network_id: int) -> Extractor:
    return _extractor(ledger, _key(ledger, network_id))


@lru_cache(maxsize=2)
def _extractor(ledger: Ledger, key: str) -> Extractor:
    """Kept by its key, since a restored backup may give its id to another network."""
    return Extractor(_load(ledger, key))


def _key(ledger: Ledger, network_id: int) -> str:
    with ledger.read() as session:
        return session.get_one(StoredNetwork, network_id).key


def _load(ledger: Ledger, key: str) -> Network:
    with ledger.read() as session:
        content = select(StoredNetwork.content).filter_by(key=key)
        return Network.from_bytes(session.scalars(content).one())


def _store(ledger: Ledger, network: Network) -> int:
    row = {"key": network.key, "content": network.to_bytes()}
    with ledger.write() as session:
        session.execute(upsert(session, StoredNetwork).values(row).on_conflict_do_nothing())
        return session.scalars(select(StoredNetwork.id).filter_by(key=network.key)).one()
