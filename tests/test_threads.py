import signal
import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from resim_dask.sweep.cluster.attempts import attempts
from resim_dask.threads import cores, ctrl_c_delayed, on_threads, using_threads


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_pieces_run_together_in_order_and_start_no_threads_of_their_own():
    meeting = threading.Barrier(3, timeout=20)

    def piece(number):
        meeting.wait()
        return int(np.dot(number, 2)), cores(), blas_threads()

    with threadpool_limits(2, "blas"), using_threads(3):
        before = blas_threads()
        found = on_threads(piece, range(6))
        assert blas_threads() == before
    assert found == [(2 * number, 1, before and {1}) for number in range(6)]


def test_an_error_reaches_the_caller():
    with using_threads(2), pytest.raises(ZeroDivisionError):
        on_threads(lambda number: 1 / number, [1, 0, 2])


def test_a_workers_item_stays_on_its_thread():
    def produce(_subject, _items):
        yield on_threads(lambda _: threading.get_ident(), range(4))

    with using_threads(4):
        assert next(attempts(produce, None, [0])).value == [threading.get_ident()] * 4
        assert cores() == 4


def test_ctrl_c_comes_when_the_block_is_over():
    before, reached = signal.signal(signal.SIGINT, signal.default_int_handler), []
    with pytest.raises(KeyboardInterrupt), ctrl_c_delayed():
        signal.raise_signal(signal.SIGINT)
        reached.append(True)
    assert reached and signal.signal(signal.SIGINT, before) is signal.default_int_handler
