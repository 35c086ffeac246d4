import os

import pytest

from feedline._runtime import cores


def v1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": f"{quota}\n", f"{folder}/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("own", "mounted_root", "files", "expected"),
    [
        ("0::/", "/", {"cpu.max": "250000 100000"}, 3),
        ("0::/a/b", "/", {"a/b/cpu.max": "400000 100000", "a/cpu.max": "max 100000"}, 4),
        ("0::/a/b", "/", {"a/b/cpu.max": "800000 100000", "a/cpu.max": "200000 100000"}, 2),
        ("0::/a/b", "/", {"a/c/cpu.max": "100000 100000", "b/cpu.max": "100000 100000"}, 64),
        ("0::/a", "/", {"a/cpu.max": "9900000 100000"}, 64),
        ("0::/docker/1/job", "/docker/1", {"job/cpu.max": "500000 100000"}, 5),
        ("4:cpuset:/x\n3:cpu,cpuacct:/a/b\n0::/", "/", v1("cpu,cpuacct/a", 600000), 6),
        ("3:cpuacct,cpu:/a", "/", v1("cpu/a", 50000) | v1("cpu", -1), 1),
        ("3:cpu:/docker/1", "/", v1("cpu", 700000), 7),
    ],
)
def test_the_tightest_quota_above_the_process_bounds_the_cores(
    tmp_path, monkeypatch, own, mounted_root, files, expected
):
    tree = tmp_path / "tree"
    for name, text in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text)
    (tmp_path / "cgroup").write_text(f"{own}\n")
    (tmp_path / "mountinfo").write_text(f"9 1 0:9 {mounted_root} {tree} rw - cgroup2 none rw\n")
    monkeypatch.setattr(cores, "_CGROUPS", tree)
    monkeypatch.setattr(cores, "_PROCESS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    assert cores.usable_cores() == expected
