import warnings

import pytest

import webnn_py as webnn
from webnn_py.players import adapters, wgpu_player
from webnn_py.promise import resolved


@pytest.fixture
def adapter(monkeypatch):
    """Present the machine's adapter as `adapter.kind`, and record the requests for it."""
    real = wgpu_player.request_adapter("default").wait()

    class Offer:
        kind = "hardware"

        def __init__(self):
            self.requests = []

        def request(self, preference):
            self.requests.append(preference)
            if self.kind == "none":
                return resolved("there is no WebGPU adapter")
            return resolved(real._replace(software=self.kind == "software", open=self.open))

        def open(self):
            player = real.open().wait()
            if not isinstance(player, str):
                player.software = self.kind == "software"
            return resolved(player)

    offer = Offer()
    monkeypatch.setattr(wgpu_player, "request_adapter", offer.request)
    monkeypatch.setattr(adapters, "_players", {})
    return offer


@pytest.mark.parametrize(
    ("kind", "options", "backend"),
    [
        ("hardware", {}, "wgsl"),
        ("hardware", {"device_type": "npu"}, "wgsl"),
        ("software", {}, "numpy"),
        ("software", {"device_type": "npu"}, "numpy"),
        ("software", {"device_type": "gpu"}, "wgsl"),
        ("none", {}, "numpy"),
    ],
)
def test_the_choice_follows_the_request_and_the_adapter(adapter, kind, options, backend):
    adapter.kind = kind
    context = webnn.ML().create_context(**options)
    assert (context.backend_info.backend, context.accelerated) == (backend, backend == "wgsl")


@pytest.mark.parametrize("options", [{"device_type": "cpu"}, {"accelerated": False, "device_type": "gpu"}])
def test_a_cpu_context_never_asks_for_an_adapter(adapter, options):
    assert not webnn.ml.create_context(**options).accelerated
    assert adapter.requests == []


def test_contexts_with_one_power_preference_share_a_device(adapter):
    low, again, high = (webnn.ml.create_context(power_preference=p) for p in ["low-power"] * 2 + ["high-performance"])
    assert adapter.requests == ["low-power", "high-performance"]
    assert low._backend.player is again._backend.player is not high._backend.player


def test_an_adapter_that_gives_no_device_leaves_the_cpu_until_it_does(adapter, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(wgpu_player, "WANTED_LIMITS", ["maxBindGroups"])
        patch.setattr("wgpu.backends.wgpu_native.GPUAdapter.limits", {"max-bind-groups": 10**6})  # more than it has
        info = webnn.ML().create_context().backend_info
    assert info.backend == "numpy"
    assert "gave no device: Request device failed" in info.reason
    assert webnn.ML().create_context().accelerated


def test_asking_for_a_gpu_that_is_not_there_warns_once(adapter):
    adapter.kind, ml = "none", webnn.ML()
    with warnings.catch_warnings(record=True, action="always") as caught:
        contexts = [ml.create_context(device_type="gpu") for _ in range(2)]
    assert [context.accelerated for context in contexts] == [False, False]
    assert [(warning.filename, "no WebGPU adapter" in str(warning.message)) for warning in caught] == [(__file__, True)]


@pytest.mark.parametrize("options", [{"device_type": "xpu"}, {"power_preference": "auto"}, {"gpu_device": "gpu"}])
def test_a_bad_option_is_named(options):
    with pytest.raises(TypeError, match=f"create_context: {next(iter(options))} must be"):
        webnn.ml.create_context(**options)
