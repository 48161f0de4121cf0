import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cymeans
from cymeans import KMeans
from samples import blobs, run_python

X = blobs(30_000, 8, 12)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, /proc or rlimits")

PRELUDE = """if True:
    import multiprocessing, os, resource, threading
    import numpy as np
    from cymeans import KMeans
    X = np.random.default_rng(0).random((30_000, 8))
    def fit(*_):
        return KMeans(12, random_state=0, max_iter=5, n_threads=2).fit(X).inertia_
"""


def output_of(code, **environment):
    process = run_python(PRELUDE + code, **environment)
    assert process.returncode == 0, process.stderr
    return process.stdout.split()


def inertia(seed):
    return KMeans(12, random_state=seed, max_iter=5).fit(X).inertia_


@on_linux
def test_forked_children_fit_after_their_parent_has():
    code = """
    print(fit())
    with multiprocessing.get_context("fork").Pool(2) as pool:
        print(*pool.map_async(fit, range(3)).get(60))
    print(fit())
    """
    results = output_of(code)
    assert (len(results), len(set(results))) == (5, 1)


@on_linux
def test_a_fork_while_another_thread_fits():
    code = """
    busy = threading.Thread(target=lambda: [fit() for _ in range(30)])
    busy.start()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(pool.apply_async(fit).get(60) == fit())
    busy.join()
    """
    assert output_of(code) == ["True"]


def test_joblib_workers_give_the_same_fit():
    model = KMeans(12, random_state=0, max_iter=5)
    fitted = joblib.Parallel(2)(joblib.delayed(model.fit)(X) for _ in range(2))
    assert [each.inertia_ for each in fitted] == [inertia(0)] * 2


def test_python_threads_fit_and_share_a_model():
    model = KMeans(12, random_state=0).fit(X)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(inertia, range(6))) == list(map(inertia, range(6)))
        assert_array_equal(
            np.concatenate([*pool.map(model.predict, np.split(X, 6))]), model.labels_
        )


def test_omp_num_threads_is_read_at_each_call(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert cymeans.build_info().n_threads == 1


@on_linux
def test_a_limit_of_one_starts_no_thread():
    code = """
    before = len(os.listdir("/proc/self/task"))
    KMeans(12, max_iter=3).fit(X).transform(X)
    print(len(os.listdir("/proc/self/task")) - before)
    """
    assert output_of(code, OMP_NUM_THREADS="1") == ["0"]


@on_linux
def test_running_out_of_memory_raises_memory_error():
    code = """
    X = np.random.default_rng(0).random((1_000_000, 2))
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    for megabytes in range(1, 100, 3):
        resource.setrlimit(resource.RLIMIT_AS, (used + megabytes * 2**20, -1))
        try:
            print(fit() > 0)
        except MemoryError:
            print("MemoryError")
    """
    results = output_of(code)
    assert (results[0], results[-1]) == ("MemoryError", "True")


@pytest.mark.parametrize("failure", [KeyboardInterrupt, MemoryError])
def test_a_fit_that_fails_leaves_the_model_as_it_was(failure):
    starts = []

    def fails_on_the_second_start(data, n_clusters, random_state):
        starts.append(data[:n_clusters])
        if len(starts) % 2 == 0:
            raise failure
        return starts[-1]

    for model in (KMeans(3), KMeans(3).fit(X[:50])):
        before = dict(vars(model.set_params(init=fails_on_the_second_start, n_init=2)))
        with pytest.raises(failure):
            model.fit(X[:99, :2])
        assert vars(model).keys() == before.keys()
        assert all(getattr(model, name) is value for name, value in before.items())
