import json

import numpy as np
import pytest
from safetensors.numpy import save_file

from oddwell.errors import InputError
from oddwell.features.device import wants_tensorflow
from oddwell.features.extractor import Extractor
from oddwell.features.network import Network, build_network
from oddwell.features.pooling import COARSE, FINE
from oddwell.features.runtimes import TensorFlowRuntime
from oddwell.features.weights import FILE, for_grey, load_weights


def test_the_port_agrees_with_timm(real_data):
    from oddwell.features.backbone import activations

    reference = json.loads((real_data / "mobilenetv3_reference.json").read_text())
    row, column, channel = np.indices((224, 224, 3))
    tile = np.sin(row / 7 + channel) * np.cos(column / (5 + channel))
    found = activations(load_weights(), tile[None].astype(np.float32))
    for stage, block in enumerate(("1.1", "2.2", "3.3", "4.1"), start=1):
        means = (
            found[block]
            .numpy()[..., : (FINE | COARSE)[block]]
            .mean(axis=(0, 1, 2), dtype=np.float64)
        )
        np.testing.assert_allclose(means, reference[f"stage{stage}"][: len(means)], atol=2e-4)


def test_grey_weights_act_as_three_equal_channels():
    from oddwell.features.backbone import tile_moments

    weights = load_weights()
    tile = np.random.default_rng(0).normal(size=(1, 64, 64, 1)).astype(np.float32)
    grey, copied = tile_moments(for_grey(weights), tile), tile_moments(weights, tile.repeat(3, 3))
    np.testing.assert_allclose(grey, copied, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("channels", [1, 4])
def test_tensorflow_agrees_with_litert(extractor_for, spots, monkeypatch, channels):
    lite = extractor_for(channels)
    monkeypatch.setenv("ODDWELL_DEVICE", "tensorflow")
    monkeypatch.setattr("oddwell.features.runtimes.GPU_BATCH", 3)
    full = Extractor(lite.network)
    assert isinstance(full._runtime, TensorFlowRuntime)
    prepared = [lite.prepare(spots(channels, seed=seed)) for seed in range(2)]
    for one, other in zip(lite.extract(prepared), full.extract(prepared), strict=True):
        np.testing.assert_allclose(one.vector, other.vector, rtol=5e-3, atol=1e-3)


def test_the_device_can_be_chosen(monkeypatch):
    monkeypatch.setenv("ODDWELL_DEVICE", "cpu")
    assert not wants_tensorflow()
    monkeypatch.setenv("ODDWELL_DEVICE", "tpu")
    with pytest.raises(InputError, match="'tpu'"):
        wants_tensorflow()


def test_a_stored_network_gives_the_same_features(extractor_for, spots):
    first = extractor_for()
    second = Extractor(Network.from_bytes(first.network.to_bytes()))
    assert second.network.key == first.network.key
    one, other = (each.extract([each.prepare(spots())])[0] for each in (first, second))
    np.testing.assert_array_equal(one.vector, other.vector)


def test_the_key_follows_the_settings(extractor_for):
    assert extractor_for(1, 256).network.key != extractor_for(1, 2160).network.key


def test_a_damaged_network_is_refused(extractor_for):
    with pytest.raises(InputError, match="cannot be read"):
        Network.from_bytes(extractor_for().network.to_bytes()[:5000])


def test_missing_or_wrong_weights_are_never_replaced(extractor_for, tmp_path):
    preprocessing = extractor_for().network.preprocessing
    with pytest.raises(InputError, match="holds no model"):
        build_network(preprocessing, tmp_path)
    save_file({"other": np.zeros(3, np.float32)}, tmp_path / FILE)
    with pytest.raises(InputError, match="does not hold the weights"):
        build_network(preprocessing, tmp_path)
