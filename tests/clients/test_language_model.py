"""SmolLM2-135M-Instruct in q4f16, by the recipe of docs/clients.md, against onnxruntime-web's wasm provider."""

from itertools import islice

import pytest

from harness.models import chat
from harness.models.generation import generate, open_on_provider, open_on_webnn
from harness.models.language import LAYERS, bytes_of_weights, smollm2

pytestmark = pytest.mark.slow

MOST_TOKENS = 8


def answer(opened):
    return list(islice(generate(opened, chat.prompt()), MOST_TOKENS))


def answers(site, device, layers):
    """Return the tokens from WebNN, having checked its work and memory, and those from the wasm provider."""
    model = smollm2("q4f16", layers)
    site.open()
    found = answer(open_on_webnn(site.page, site.server, model, device))
    # A run for each token, and for the one that ends the turn.
    site.assert_work(device, graphs=2, dispatches=min(len(found) + 1, MOST_TOKENS))
    constants, steps = site.page.evaluate(
        "[latest.context.memoryUsage().constants, latest.graph.deref().inspect().length]"
    )
    assert constants <= 1.1 * bytes_of_weights(model)  # for both sessions
    assert steps <= 14 * layers + 20
    site.open_without_polyfill()
    return found, answer(open_on_provider(site.page, site.server, model, "wasm"))


def test_the_whole_model_answers_on_the_cpu(site):
    found, expected = answers(site, "cpu", LAYERS)
    assert found == expected
    assert chat.text(found) == "The capital of France is Paris."


def test_its_first_layers_give_the_same_tokens_on_the_gpu(site):
    found, expected = answers(site, "gpu", 4)
    assert found == expected
    # One or two layers only repeat a token, which a broken cache could do as well.
    assert len(set(expected)) >= 4
