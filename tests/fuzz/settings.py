import hypothesis


def settings(examples, **more):
    """Hypothesis keeps nothing between runs, and judges no time."""
    unhealthy = list(hypothesis.HealthCheck)
    return hypothesis.settings(
        max_examples=examples, derandomize=False, database=None, deadline=None, suppress_health_check=unhealthy, **more
    )
