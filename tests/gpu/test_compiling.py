import os
import subprocess
import sys
from pathlib import Path

import pytest

from feedline._backends import gpu


@pytest.mark.parametrize("card", ["sm_90", "gfx942"])
def test_every_kernel_compiles(card, tmp_path):
    script = Path(__file__).with_name("compile_kernels.py")
    environment = os.environ | {"FEEDLINE_GPU_EMULATE": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, script, card], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    sources = Path(gpu.__file__).parent.glob("kernels/*.py")
    assert len(done.stdout.split()) == sum(path.read_text().count("@kernel") for path in sources)
