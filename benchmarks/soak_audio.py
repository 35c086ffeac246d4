"""Checks that memory, threads and file descriptors stay flat over many sounds. Linux only.

It then times a loader beside a busy Python thread, which gives up the GIL only every 5 ms.

python benchmarks/soak_audio.py [--files 10000]
"""

import argparse
import contextlib
import io
import resource
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np
import soundfile

import feedline as fl
from feedline import transforms as T
from soak import BAD_EVERY, DESCRIPTOR_LIMIT, stays_flat
from soak_video import busy_thread

BATCH, RATE = 25, 24000
RECIPE = [T.DecodeAudio(16000), T.AudioCrop(0.5), T.RandomNoise(), T.LogMel(), T.SpecAugment()]
EXTENSIONS = ["wav", "flac", "mp3", "ogg", "m4a", "aiff", "opus"]


def encode(wave: np.ndarray, extension: str) -> bytes:
    file = io.BytesIO()
    if extension == "m4a":
        with av.open(file, "w", format="mp4") as container:
            stream = container.add_stream("aac", RATE, layout="mono")
            frame = av.AudioFrame.from_ndarray(wave[None], "fltp", "mono")
            frame.rate = RATE
            container.mux(stream.encode(frame) + stream.encode())
    elif extension == "opus":
        soundfile.write(file, wave, RATE, "OPUS", format="OGG")
    else:
        soundfile.write(file, wave, RATE, format=extension)
    return file.getvalue()


def write_sounds(folder: Path, count: int) -> None:
    """Some are cut short, so that errors are part of the run."""
    rng = np.random.default_rng(0)
    waves = [rng.uniform(-0.3, 0.3, length).astype(np.float32) for length in (7000, 13000, 21000)]
    files = [(extension, encode(wave, extension)) for wave in waves for extension in EXTENSIONS]
    for number in range(count):
        extension, data = files[number % len(files)]
        cut = len(data) * 2 // 3 if number % BAD_EVERY == 0 else None
        (folder / f"{number:05}.{extension}").write_bytes(data[:cut])


def beside_a_busy_thread(folder: Path) -> None:
    wave = np.random.default_rng(0).uniform(-0.3, 0.3, 10 * RATE).astype(np.float32)
    print("\n| Milliseconds for 10 s of sound | Alone | Busy thread |\n|---|--:|--:|")
    for extension in ("wav", "flac", "mp3", "m4a"):
        (path := folder / f"long.{extension}").write_bytes(encode(wave, extension))
        source, cells = fl.Typed([path] * 8, audio=fl.Audio(0)), [extension]
        loader = fl.Loader(source, [T.DecodeAudio(16000), T.LogMel()], batch_size=8, threads=1)
        for company in (contextlib.nullcontext, busy_thread):
            with company():
                start = time.perf_counter()
                loader.peek()
                cells.append(f"{1e3 * (time.perf_counter() - start) / len(source):.1f}")
        print(f"| {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, default=10_000)
    count = parser.parse_args().files
    resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTOR_LIMIT, DESCRIPTOR_LIMIT))
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
        write_sounds(Path(folder), count)
        options = {"shuffle": True, "on_error": "skip", "cache_dir": cache}
        with fl.Loader(fl.AudioFolder(folder), RECIPE, batch_size=BATCH, **options) as loader:
            batches = iter(loader)

            def step(_: int) -> None:
                next(batches)

            flat = stays_flat("batch", len(loader), step)
            assert len(loader.errors) == len(range(0, count, BAD_EVERY))
        print("flat" if flat else "GROWING")
        beside_a_busy_thread(Path(folder))
    sys.exit(not flat)


if __name__ == "__main__":
    main()
