from pathlib import Path
from types import SimpleNamespace

import hypothesis
import pytest
from hypothesis.stateful import run_state_machine_as_test

from tests.fuzz.sequences import machine
from tests.fuzz.settings import settings
from tests.stress.isolated import run_isolated


def follow_the_model(player, seed, examples):
    print(f"To repeat this, pass --seed {seed}")
    seeded = hypothesis.seed(seed)(machine(player))
    run_state_machine_as_test(seeded, settings=settings(examples, stateful_step_count=30))


def test_call_sequences_in_python_follow_the_model(seed, examples):
    examples = examples or 60
    run_isolated(
        f"""
        from tests.fuzz.player import Player
        from tests.fuzz.test_sequences import follow_the_model
        follow_the_model(Player(), {seed!r}, {examples})
        """,
        timeout=300 + examples,
    )


@pytest.mark.slow
def test_call_sequences_in_a_page_follow_the_model(seed, examples, page):
    page.add_script_tag(path=Path(__file__).with_name("player.js"))
    player = SimpleNamespace(call=lambda *call: page.evaluate("call => play(call)", list(call)))
    follow_the_model(player, seed, examples or 40)
