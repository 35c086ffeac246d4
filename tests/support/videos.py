"""Writes small videos, and decodes them in the plain way that is the reference."""

import os
from fractions import Fraction

import av
import numpy as np

os.environ["SVT_LOG"] = "1"  # or the AV1 encoder prints its settings

X264 = {"x264-params": "keyint=12:scenecut=0:b-adapt=0", "preset": "veryfast"}


def x264(params):
    return {**X264, "x264-params": f"{X264['x264-params']}:{params}"}


def x265(params=""):
    usual = "log-level=none:pools=none:frame-threads=1:keyint=12:scenecut=0:b-adapt=0:bframes=3"
    return {"x265-params": f"{usual}:{params}".rstrip(":"), "preset": "ultrafast"}


def scene(count, height=48, width=64, seed=0):
    """Coloured blocks that drift, and a patch that moves against them. No two frames are alike."""
    rng = np.random.default_rng(seed)
    blocks = rng.integers(0, 256, ((height + count) // 6 + 2, (width + 2 * count) // 6 + 2, 3))
    world = blocks.astype(np.uint8).repeat(6, 0).repeat(6, 1)
    frames = np.stack([world[at : at + height, 2 * at : 2 * at + width] for at in range(count)])
    for at, frame in enumerate(frames):
        left = (width - 5 * at) % width
        frame[height // 3 : height // 2, left : left + 9] = rng.integers(0, 256, 3)
    return frames


def write_video(
    path,
    count=40,
    size=(48, 64),
    codec="libx264",
    options=None,
    *,
    seed=0,
    rate=25,
    times=None,
    pixels="yuv420p",
    container=None,
    turn=None,
    **settings,
):
    """`times` are in milliseconds, `turn` goes to set_display_rotation, the rest to the codec."""
    options = (X264 if codec == "libx264" else {}) if options is None else options
    with av.open(str(path), "w", options=container or {}) as file:
        stream = file.add_stream(codec, rate, dict(options), height=size[0], width=size[1])
        stream.pix_fmt, stream.thread_count = pixels, 1
        if times is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        if turn:
            stream.set_display_rotation(*turn)
        for name, value in settings.items():
            setattr(stream.codec_context, name, value)
        for at, rgb in enumerate(scene(count, *size, seed)):
            frame = av.VideoFrame.from_ndarray(rgb, "rgb24").reformat(format=pixels, threads=1)
            frame.pts = at if times is None else times[at]
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def remux(source, path, edit=lambda packets: packets, container=None):
    """Copies the packets that `edit` makes of a list of them."""
    with av.open(str(source)) as old, av.open(str(path), "w", options=container or {}) as new:
        stream = new.add_stream_from_template(old.streams.video[0], opaque=True)
        for packet in edit([packet for packet in old.demux(video=0) if packet.size]):
            packet.stream = stream
            new.mux(packet)
    return path


def sequential(path, stream=None):
    """Every frame as RGB, as stored, in the size of the first."""
    with av.open(str(path)) as file:
        chosen = file.streams.best("video") if stream is None else file.streams.video[stream]
        chosen.thread_count = 1
        frames = list(file.decode(chosen))
    size = {"height": frames[0].height, "width": frames[0].width}
    return np.stack([frame.to_ndarray(format="rgb24", threads=1, **size) for frame in frames])


def packets_of(path):
    """The position, size and frame of each packet, in decoding order."""
    with av.open(str(path)) as file:
        rows = [(packet.pos, packet.size, packet.pts) for packet in file.demux(video=0)][:-1]
    times = sorted(time for _, _, time in rows)
    return [(position, size, times.index(time)) for position, size, time in rows]


def write_classes(root, counts=(30, 40, 24, 33, 28)):
    """A folder of two classes, with videos of these lengths and of two sizes."""
    for at, count in enumerate(counts):
        (folder := root / ("dive", "jump")[at % 2]).mkdir(parents=True, exist_ok=True)
        size, ending = (48, 64) if at % 3 else (56, 40), "mkv" if at == 1 else "mp4"
        write_video(folder / f"{at}.{ending}", count, size, seed=at)
    return root
