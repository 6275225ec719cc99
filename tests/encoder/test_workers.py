from contextlib import closing

import pytest
import torch

from bertql.encoder.workers import map_in_order


def test_results_come_in_order():
    assert list(map_in_order(lambda job: job * 2, range(50), workers=1)) == list(range(0, 100, 2))
    assert list(map_in_order(lambda job: job * 2, range(50), torch.get_num_threads())) == list(range(0, 100, 2))


def test_a_reader_that_stops_stops_the_work_and_gets_its_threads_back():
    threads, started = torch.get_num_threads(), []
    with closing(map_in_order(started.append, range(1000), threads)) as results:
        next(results)
    assert len(started) <= threads + 2
    assert torch.get_num_threads() == threads


def test_a_workers_error_reaches_the_reader():
    threads = torch.get_num_threads()
    with pytest.raises(ZeroDivisionError):
        list(map_in_order(lambda job: 1 / job, range(-100, 100), threads))
    assert torch.get_num_threads() == threads
