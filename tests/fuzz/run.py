"""Fuzzes each NAME.cpp here with libFuzzer, under AddressSanitizer and UndefinedBehaviorSanitizer.

It starts from `seeds()` in NAME_seeds.py. A finding is saved under build/fuzz; keep it as a test.
"""

import argparse
import importlib
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = ROOT / "build/fuzz"
FLAGS = ["-O2", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def build_core():
    flags = " ".join(
        [*FLAGS, "-fsanitize=fuzzer-no-link", "-D_GLIBCXX_ASSERTIONS", "-DFEEDLINE_FUZZING"]
    )
    options = ["-DCMAKE_CXX_COMPILER=clang++", f"-DCMAKE_CXX_FLAGS={flags}"]
    subprocess.run(["cmake", "-S", ROOT, "-B", BUILD, "-G", "Ninja", *options], check=True)
    subprocess.run(["cmake", "--build", BUILD], check=True)


def fuzz(name, seconds):
    program, corpus = BUILD / name, BUILD / f"{name}-corpus"
    sources = [f"-I{ROOT}/native", HERE / f"{name}.cpp", BUILD / "libfeedline_core.a"]
    subprocess.run(
        ["clang++", "-std=c++20", *FLAGS, "-fsanitize=fuzzer", *sources, "-o", program], check=True
    )
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(importlib.import_module(f"{name}_seeds").seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
    limits = [f"-max_total_time={seconds}", "-timeout=20", "-print_final_stats=1"]
    return subprocess.call([program, corpus, *limits, f"-artifact_prefix={program}-"])


def main():
    names = sorted(path.stem for path in HERE.glob("*.cpp"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=names, help=f"of {', '.join(names)}")
    parser.add_argument("--seconds", type=int, default=900)
    options = parser.parse_args()
    sys.path.append(str(HERE.parent))
    build_core()
    failed = [name for name in options.names if fuzz(name, options.seconds)]
    sys.exit(f"findings in {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
