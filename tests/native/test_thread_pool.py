import os
import subprocess
from pathlib import Path

import pytest

NATIVE = Path(__file__).parents[2] / "native"


def sanitized(tmp_path, *sources):
    """Builds a program with ThreadSanitizer and runs it. A failed build is returned instead."""
    program = tmp_path / "program"
    flags = ["-std=c++20", "-O1", "-g", "-pthread", "-fsanitize=thread", f"-I{NATIVE}"]
    for command in ([os.environ.get("CXX", "c++"), *flags, *sources, "-o", program], [program]):
        result = subprocess.run(command, capture_output=True, text=True, timeout=200)
        if result.returncode:
            break
    return result


def test_the_thread_pool_is_clean_under_thread_sanitizer(tmp_path):
    empty = tmp_path / "empty.cpp"
    empty.write_text("int main() {}\n")
    if (result := sanitized(tmp_path, empty)).returncode:
        pytest.skip(f"ThreadSanitizer does not work here: {result.stderr}")
    driver = Path(__file__).with_name("thread_pool_stress.cpp")
    sources = [NATIVE / "runtime" / name for name in ("thread_pool.cpp", "limits.cpp")]
    result = sanitized(tmp_path, driver, *sources)
    assert (result.returncode, result.stdout, result.stderr) == (0, "clean\n", "")
