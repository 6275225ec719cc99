from threading import Event

import pytest

from bertql.common.threads import Background, map_ahead


def test_the_next_job_runs_while_the_caller_holds_a_result():
    started = [Event() for _ in range(3)]
    results = map_ahead(Event.set, started, threads=1)
    next(results)
    assert started[1].wait(60)


def test_background_calls_run_in_order_and_none_after_a_failure():
    written = []
    with pytest.raises(ZeroDivisionError), Background() as writer:
        for number in range(-2, 3):
            writer.submit(lambda number: written.append(2 // number), number)
    assert written == [-1, -2]


def test_the_last_background_failure_is_not_lost():
    with pytest.raises(ZeroDivisionError), Background() as writer:
        writer.submit(divmod, 1, 0)
