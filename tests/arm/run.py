"""Cross-compiles feedline for aarch64, and runs the tests of its native code under qemu.

Needs Debian with g++-aarch64-linux-gnu and qemu-user. Debian's Python for arm64 and the wheels are
unpacked in build/arm, and nothing is installed. Arguments replace the tests, and go to pytest.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import nanobind

PROJECT = Path(__file__).resolve().parents[2]
WORK = PROJECT / "build" / "arm"
ROOT, SITE, PYTHON = WORK / "root", WORK / "site", WORK / "python"
COMPILER, EMULATOR = "aarch64-linux-gnu-g++", "qemu-aarch64"

TEST_PACKAGES = ["hypothesis", "pyarrow", "pycocotools", "pytest", "pytest-timeout", "scikit-image"]
TESTS = [
    "tests/native/test_paths.py",
    "tests/test_release.py::test_batches_have_the_same_bytes",
    "tests/codecs/test_jpeg.py",
    "tests/codecs/test_png.py",
    # PyTorch would take longer to import than all the rest takes to run.
    "--deselect=tests/test_release.py::test_batches_have_the_same_bytes[torchvision]",
]


def run(*command, **options):
    return subprocess.run(command, check=True, text=True, **options)


def unpack_python():
    """With a state of its own, apt fetches another architecture and leaves the system's alone."""
    apt = WORK / "apt"
    for folder in ("lists", "archives"):
        (apt / folder / "partial").mkdir(parents=True, exist_ok=True)
    (apt / "status").touch()
    settings = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "Dir::State::Lists": apt / "lists",
        "Dir::State::Status": apt / "status",
        "Dir::Cache": apt,
        "Debug::NoLocking": 1,
    }
    apt_get = ["apt-get", "-qq", *(f"-o={name}={value}" for name, value in settings.items())]
    run(*apt_get, "update")
    packages = ["python3", "libpython3-dev", "libstdc++6"]
    run(*apt_get, "install", "--download-only", "--no-install-recommends", *packages)
    for package in (apt / "archives").glob("*.deb"):
        run("dpkg-deb", "--extract", package, ROOT)
    shutil.rmtree(apt)
    # With -0, sys.executable is this script, so that tests can start another Python.
    command = [EMULATOR, "-L", ROOT, "-0", PYTHON, "-E", f"PYTHONHOME={ROOT / 'usr'}"]
    command.append(ROOT / "usr/bin/python3")
    PYTHON.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    PYTHON.chmod(0o755)


def python_version():
    return (ROOT / "usr/bin/python3").resolve().name.removeprefix("python")


def install_wheels():
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    wanted, record = project["dependencies"] + TEST_PACKAGES, SITE / "wanted.txt"
    if record.exists() and record.read_text().splitlines() == wanted:
        return
    shutil.rmtree(SITE, ignore_errors=True)
    options = [f"--target={SITE}", f"--python-version={python_version()}", "--only-binary=:all:"]
    options += [f"--platform=manylinux{tag}_aarch64" for tag in ("_2_28", "2014")]
    run(sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", *options, *wanted)
    record.write_text("\n".join(wanted))


def build():
    settings = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSTEM_PROCESSOR": "aarch64",
        "CMAKE_CROSSCOMPILING_EMULATOR": "env",  # the script is the emulator
        "CMAKE_CXX_COMPILER": COMPILER,
        "CMAKE_CXX_FLAGS": f"-idirafter {shlex.quote(str(ROOT / 'usr/include'))}",
        "Python_EXECUTABLE": PYTHON,
        "Python_INCLUDE_DIR": ROOT / f"usr/include/python{python_version()}",
        "nanobind_DIR": nanobind.cmake_dir(),
        "SKBUILD": 2,
    }
    folder = WORK / "native"
    if not (folder / "build.ninja").exists():
        definitions = [f"-D{name}={value}" for name, value in settings.items()]
        run("cmake", "-S", PROJECT, "-B", folder, "-G", "Ninja", *definitions)
    run("cmake", "--build", folder, "--parallel", str(os.cpu_count()))
    shutil.rmtree(SITE / "feedline", ignore_errors=True)
    of_the_host = shutil.ignore_patterns("*.so", "__pycache__")
    shutil.copytree(PROJECT / "src" / "feedline", SITE / "feedline", ignore=of_the_host)
    run("cmake", "--install", folder, "--prefix", SITE)


def main():
    if not all(map(shutil.which, (COMPILER, EMULATOR, "apt-get"))):
        sys.exit("this needs Debian's packages: apt-get install g++-aarch64-linux-gnu qemu-user")
    if not PYTHON.exists():
        unpack_python()
    install_wheels()
    build()
    # An empty PYTHONDONTWRITEBYTECODE spares later runs the compiling, which is slow here.
    options = {
        "cwd": PROJECT,
        "env": os.environ | {"PYTHONPATH": str(SITE), "PYTHONDONTWRITEBYTECODE": ""},
    }
    check = "from feedline import _native; assert _native.paths() == ['portable', 'neon']"
    run(PYTHON, "-c", check, **options)
    pytest = [PYTHON, "-m", "pytest", "--timeout=3000", *(sys.argv[1:] or TESTS)]
    sys.exit(subprocess.run(pytest, **options).returncode)


if __name__ == "__main__":
    main()
