import threading

import pytest

from bridge.core.threads import Stage


def test_a_stage_has_taken_every_item_in_order_at_its_exit():
    taken = []
    with Stage(lambda n: taken.append((n, threading.current_thread().name)), "test") as stage:
        for n in range(20):
            stage.put(n)
    assert taken == [(n, "test_0") for n in range(20)]


@pytest.mark.parametrize("count", [4, 100])
def test_a_stage_stops_at_its_first_error_which_wins_over_a_later_one(count):
    taken = []

    def take(n):
        taken.append(n)
        if n >= 2:
            raise ValueError(n)

    def read():
        with Stage(take, "test") as stage:
            for n in range(count):
                stage.put(n)
            raise OSError("further down")

    with pytest.raises(ValueError, match=r"^2$"):
        read()
    assert taken == [0, 1, 2]
