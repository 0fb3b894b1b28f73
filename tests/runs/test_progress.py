import heapq

import pytest

from howsure.runs.progress import Kind, Progress

SECONDS = {Kind("sample", "drop"): 1, Kind("sample", "move"): 30, Kind("summarise"): 4}


@pytest.mark.parametrize("cores", [1, 4])
def test_the_time_left_weighs_each_kind_of_job(cores):
    kinds = [*SECONDS] * 10 + [Kind("sample", "move")] * 40
    progress, waiting = Progress(dict(enumerate(kinds)), 0), [*enumerate(kinds)]
    assert progress.seconds_left(0) is None
    now, running, said, shares = 0, [], [], []
    while waiting or running:
        while waiting and len(running) < cores:
            job, kind = waiting.pop(0)
            progress.start(job, now)
            heapq.heappush(running, (now + SECONDS[kind], job))
        now, job = heapq.heappop(running)
        progress.stop(job, now)
        said.append((now, progress.seconds_left(now)))
        shares.append(progress.share)
    then, left = said[30]  # by when the mean job, times the jobs left, is out by more than half
    assert left == pytest.approx(now - then, rel=0.25)
    assert shares == sorted(shares)
    assert (shares[-1], said[-1][1]) == (1, 0)


def test_no_time_is_given_until_a_sample_has_been_timed():
    progress = Progress({0: Kind("split"), 1: Kind("sample", "a"), 2: Kind("sample", "b")}, 0)
    for job, left in ((0, None), (1, 5)):
        progress.start(job, 5 * job)
        progress.stop(job, 5 * job + 5)
        assert progress.seconds_left(5 * job + 5) == left
