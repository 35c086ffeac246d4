import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.processes import run_python

SCRIPT = """
    import sys, feedline as fl
    loader = fl.Loader(fl.ImageList(sys.argv[1:] * 2), batch_size=1, prefetch=0, on_error="skip")
    print([batch.pad for batch in loader], [error.cause for error in loader.errors])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it preloads a library")
def test_a_read_is_tried_four_times(folder, tmp_path):
    library, source = tmp_path / "failing.so", Path(__file__).with_name("failing_reads.cpp")
    compiler = [os.environ.get("CXX", "c++"), "-std=c++20", "-shared", "-fPIC"]
    subprocess.run([*compiler, source, "-ldl", "-o", library], check=True)
    for failures, outcome in {
        3: "[0, 0] []",
        4: "[1, 0] ['cannot be read: Input/output error']",
    }.items():
        environment = os.environ | {"LD_PRELOAD": str(library), "FAILED_READS": str(failures)}
        result = run_python(SCRIPT, folder / "cat" / "000.jpg", env=environment)
        assert result.stdout.strip() == outcome, result.stderr
