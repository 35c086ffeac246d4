"""The peers' virtual environments. They conflict with each other, so each has its own."""

import subprocess
import sys
from pathlib import Path

WORK = Path(__file__).resolve().parents[2] / ".bench"

_TORCH = ["torch==2.14.1", "torchvision==0.29.1"]
# The environment's name, and what it installs. Those on PyTorch share one, since it is 5 GB.
_REQUIREMENTS = {
    "tf": ("tf", ["tensorflow-cpu==2.22.*"]),
    "dali": ("dali", ["nvidia-dali-cuda120==2.4.*", "numpy"]),
    "mxnet": ("mxnet", ["mxnet==1.9.1", "numpy==1.23.5"]),
    "pandas": ("tables", ["pandas", "pyarrow"]),
    "pyarrow": ("tables", ["pandas", "pyarrow"]),
    "torch": ("torch", _TORCH),
    "pillow": ("torch", _TORCH),
    "opencv": ("torch", [*_TORCH, "opencv-python-headless"]),
    "albumentations": ("torch", [*_TORCH, "albumentations==2.0.8"]),
    "torchaudio": ("torch", [*_TORCH, "torchaudio==2.11.*", "soundfile", "soxr"]),
    # Streaming holds back NumPy.
    "webdataset": ("streams", [*_TORCH, "webdataset==1.0.*"]),
    "streaming": ("streams", [*_TORCH, "mosaicml-streaming==0.13.*"]),
    "litdata": ("streams", [*_TORCH, "litdata==0.2.*"]),
    # These load the system's FFmpeg libraries.
    "spdl": ("torch", [*_TORCH, "spdl==0.8.*"]),
    "torchcodec": ("torch", [*_TORCH, "torchcodec==1.0.*", "torchaudio==2.11.*"]),
    "decord": ("torch", [*_TORCH, "decord==0.6.*"]),
    # It compiles against the system's OpenCV and TurboJPEG, which it finds with pkg-config.
    "ffcv": ("torch", [*_TORCH, "ffcv==1.0.2", "numba", "opencv-python-headless"]),
}


def interpreter_for(contestant: str) -> Path | None:
    """Installs the contestant if need be. None, after saying why, if that fails."""
    if contestant == "feedline":
        return Path(sys.executable)
    name, requirements = _REQUIREMENTS[contestant]
    folder = WORK / "envs" / name
    python, stamp = folder / "bin/python", folder / f"{contestant}.installed"
    if stamp.exists() and stamp.read_text().split() == requirements:
        return python

    print(f"installing {contestant} into {folder}", file=sys.stderr)
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    log = folder / f"{contestant}.log"
    with log.open("w") as out:
        failed = subprocess.call(
            [python, "-m", "pip", "install", *requirements], stdout=out, stderr=out
        )
    if failed:
        print(f"{contestant} does not install here, so it is left out; see {log}", file=sys.stderr)
        return None
    stamp.write_text(" ".join(requirements))
    return python
