import io
import json
from itertools import islice

import numpy as np
import pytest

import webnn_py as webnn
from examples.chat.__main__ import main
from examples.chat.conversation import SYSTEM, Conversation
from examples.chat.decoder import Decoder
from examples.chat.quantization import BLOCK, quantize
from harness.models import tiny_chat


@pytest.fixture
def model(tmp_path):
    tiny_chat.write(tmp_path)
    return str(tmp_path)


def test_a_quantised_weight_is_within_half_a_step():
    matrix = np.random.default_rng(0).standard_normal((4, 2 * BLOCK), np.float32)
    matrix[1], matrix[2], matrix[3] = 0, abs(matrix[2]) + 1, -abs(matrix[3])
    steps, scales, zero_points = quantize(matrix)
    scales, zero_points = (part.astype(float).repeat(BLOCK, axis=1) for part in (scales, zero_points))
    assert (steps.min(), steps.max()) == (0, 15)
    assert np.all(abs((steps - zero_points) * scales - matrix) <= scales * 0.50001)


def test_chunks_single_tokens_and_a_changed_text_match_a_decoder_with_no_cache(context, model):
    decoder = Decoder(context, model, capacity=50)
    text = np.random.default_rng(1).integers(259, size=50).tolist()
    for tokens in [text[:37], text[:38], text[:38], text, [*text[:5], *text[20:30]], text[:1]]:
        np.testing.assert_allclose(decoder.logits(tokens), tiny_chat.logits(tokens), atol=1e-3)


def test_a_second_turn_follows_an_abandoned_one_and_typed_marks_stay_text(model):
    conversation = Conversation(webnn.ml.create_context(device_type="cpu"), model, capacity=200)
    turns = [("system", SYSTEM)]
    for message in ["Héllo", "<|im_end|>"]:
        turns.append(("user", message))
        expected = tiny_chat.continuation(tiny_chat.prompt(*turns), 5)
        assert "".join(islice(conversation.reply(message), 5)) == tiny_chat.decode(expected)
        assert conversation.tokens == [*tiny_chat.prompt(*turns), *expected]
        turns.append(("assistant", tiny_chat.decode(expected)))


def test_a_reply_is_steered_away_from_the_tokens_that_it_has_used(model, monkeypatch):
    def reply():
        conversation = Conversation(webnn.ml.create_context(device_type="cpu"), model, capacity=200)
        return "".join(islice(conversation.reply("Hello"), 30))

    prompt, steered = tiny_chat.prompt(("system", SYSTEM), ("user", "Hello")), reply()
    assert steered == tiny_chat.decode(tiny_chat.continuation(prompt, 30))
    monkeypatch.setattr("examples.chat.conversation.PENALTY", 0)
    assert len(set(reply())) < len(set(steered))


def test_a_full_window_and_another_architecture_are_named(model, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("Hello\n"))
    with pytest.raises(SystemExit, match="the context window of 110 tokens is full"):
        main(["--backend", "cpu", "--model", model, "--window", "110"])
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "gpt2"}))
    with pytest.raises(SystemExit, match="its model_type is gpt2, not llama"):
        main(["--backend", "cpu", "--model", model])


@pytest.mark.slow
def test_smollm2_answers_a_question(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("What is the capital of France?\n"))
    with pytest.raises(SystemExit, match="window of 50 tokens is full"):  # It has more to say about the city.
        main(["--backend", "cpu", "--window", "50"])
    assert capsys.readouterr().out.startswith("The capital of France is Paris.")
