"""A forked child waits for no thread of its parent's, and leaves the parent unharmed."""

from support.processes import run_python
from support.servers import Gateway

START = """
        import os, signal, sys, threading, warnings
        import feedline as fl
        from feedline import _forks
        warnings.simplefilter("ignore", DeprecationWarning)

        def in_child(work, leave=os._exit):
            if not (child := os.fork()):
                signal.alarm(30)
                work()
                leave(0)
            assert os.waitpid(child, 0)[1] == 0

        def meanwhile(work):
            entered = threading.Event()
            threading.Thread(target=work, args=(entered,), daemon=True).start()
            entered.wait()
"""


def test_what_another_thread_holds_is_free_or_refused_in_the_child(folder):
    script = """
        from feedline._runtime.ranges import Fetched, Ranges
        from feedline._runtime.workers import Workers

        lock = _forks.Lock()
        def hold(entered):
            with lock:
                entered.set(), threading.Event().wait()
        meanwhile(hold)
        in_child(lock.__enter__)

        stuck, free = fl.ImageFolder(sys.argv[1]), fl.ImageFolder(sys.argv[1])
        def compute(entered):
            stuck.read = lambda *_: (entered.set(), threading.Event().wait())
            stuck.sizes
        meanwhile(compute)
        in_child(lambda: free.sizes)

        done = []
        def postpone(entered):
            with _forks.postponed():
                entered.set(), threading.Event().wait(0.1)
                import concurrent.futures, logging
                logging.getLogger("new")
                concurrent.futures.ThreadPoolExecutor().submit(done.append, True).result()
        meanwhile(postpone)
        in_child(done.pop)

        workers = Workers(2)
        empty = Ranges.of_bytes([b""])
        uses = [lambda: Fetched(empty, workers), lambda: workers.samples.submit(int)]
        def refused():
            for use in uses:
                try:
                    use()
                except RuntimeError as error:
                    print(error, flush=True)
        refused()
        in_child(refused)
    """
    result = run_python(START + script, folder)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("begun before a fork") == 2


def test_a_child_reads_remote_files_and_leaves_its_parents_connections_alone(tmp_path):
    script = """
        from feedline._runtime import files, remote
        remote.OUTAGE_SECONDS = 0
        def read():
            assert files.read_start(sys.argv[1], 3) == b"abc"
        first = threading.Thread(target=read)
        first.start()
        while not _forks._postponing and first.is_alive():
            pass
        in_child(read)
        first.join()
        in_child(read, sys.exit)
        read()
    """
    (tmp_path / "a").write_bytes(b"abc")
    with Gateway(root=tmp_path).running() as server:
        server.protocol = "HTTP/1.1"
        result = run_python(START + script, f"{server.url}/a")
    assert (result.returncode, result.stderr) == (0, "")
