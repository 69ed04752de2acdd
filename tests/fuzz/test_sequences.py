from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis.stateful import run_state_machine_as_test

from tests.fuzz.sequences import machine
from tests.stress.isolated import run_isolated


def test_call_sequences_in_python_follow_the_model(random_settings):
    chosen = random_settings(60)
    run_isolated(
        f"""
        from hypothesis import HealthCheck, settings, stateful
        from tests.fuzz.player import Player
        from tests.fuzz.sequences import machine
        chosen = settings(
            max_examples={chosen.max_examples}, derandomize={chosen.derandomize}, stateful_step_count=30,
            database=None, deadline=None, suppress_health_check=list(HealthCheck),
        )
        stateful.run_state_machine_as_test(machine(Player()), settings=chosen)
        """,
        timeout=300 + chosen.max_examples,
    )


@pytest.mark.slow
def test_call_sequences_in_a_page_follow_the_model(random_settings, page):
    page.add_script_tag(path=Path(__file__).with_name("player.js"))
    player = SimpleNamespace(call=lambda *call: page.evaluate("call => play(call)", list(call)))
    run_state_machine_as_test(machine(player), settings=random_settings(40, stateful_step_count=30))
