"""Makes sounds and their files, and decodes them in the plainest way."""

import functools
import io

import av
import numpy as np
import soundfile

import feedline as fl


@functools.cache
def voice(seconds=1.0, rate=16000, channels=1, seed=0):
    """Of (frames, channels): a wavering tone with overtones, in noise."""
    t = np.arange(round(seconds * rate)) / rate
    tone = sum(np.sin(k * ((900 + 70 * seed) * t + 40 * np.sin(5 * t))) / k for k in range(1, 6))
    noise = np.random.default_rng(seed).normal(0, 0.01, (len(t), channels))
    wave = ((0.2 * tone * np.sin(9 * t + 1) ** 2)[:, None] + noise).astype(np.float32)
    wave.flags.writeable = False
    return wave


def encode(wave, rate=16000, format="WAV", subtype=None, **options):
    file = io.BytesIO()
    soundfile.write(file, wave, rate, subtype, format=format, **options)
    return file.getvalue()


def encode_with_ffmpeg(path, wave, rate, codec, *, video=False, muxer=None, late=0, **options):
    """With `video` it has ten frames a second, and the sound begins `late` samples after them."""
    layout = "mono" if wave.shape[1] == 1 else "stereo"
    with av.open(str(path), "w", options=muxer or {}) as file:
        pictures = file.add_stream("mpeg4", 10, width=32, height=32) if video else None
        sound = file.add_stream(codec, rate, options, layout=layout)
        for number in range((late + len(wave)) * 10 // rate if video else 0):
            image = np.full((32, 32, 3), 4 * number % 256, np.uint8)
            file.mux(pictures.encode(av.VideoFrame.from_ndarray(image)))
        file.mux(pictures.encode() if video else [])
        frame = av.AudioFrame.from_ndarray(wave.T.copy(), "fltp", layout)
        frame.rate, frame.pts = rate, late
        file.mux(sound.encode(frame) + sound.encode())
    return path


def with_pause(source, path, start, seconds):
    """Copies a file, with a pause before the sound's first packet from the second `start` on."""
    with av.open(str(source)) as old, av.open(str(path), "w") as new:
        streams = [new.add_stream_from_template(each, opaque=True) for each in old.streams]
        for packet in (each for each in old.demux() if each.size):
            if packet.stream.type == "audio" and packet.pts * packet.time_base >= start:
                packet.pts = packet.dts = packet.pts + int(seconds / packet.time_base)
            packet.stream = streams[packet.stream.index]
            new.mux(packet)
    return path


def by_soundfile(data):
    """Of (channels, frames)."""
    with soundfile.SoundFile(io.BytesIO(data)) as file:
        return file.read(file.frames, "float32", always_2d=True).T


def by_ffmpeg(path):
    with av.open(str(path)) as file:
        planar = av.AudioResampler("fltp")
        frames = (
            each
            for frame in file.decode(file.streams.best("audio"))
            for each in planar.resample(frame)
        )
        return np.concatenate([frame.to_ndarray() for frame in frames], axis=1)


def batch_of(sounds, steps=(), rate=None, **options):
    source = fl.Typed([(each,) for each in sounds], audio=fl.Audio(0, rate=rate))
    with fl.Loader(source, steps, batch_size=len(sounds), **options) as loader:
        return loader.peek()


def write_sounds(root, count=12, classes=("hum", "song")):
    """WAV and FLAC files of different lengths. Returns their samples, in the folder's order."""
    waves = {}
    for number in range(count):
        format = ("WAV", "FLAC")[number % 3 % 2]
        path = root / classes[number % len(classes)] / f"{number:02}.{format.lower()}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            encode(voice(0.1 + 0.02 * (7 * number % count), seed=number), 16000, format)
        )
        waves[path] = by_soundfile(path.read_bytes())[0]
    return [waves[path] for path in sorted(waves)]
