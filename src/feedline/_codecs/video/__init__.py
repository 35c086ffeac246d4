"""Exact random access to the frames of video files, with the FFmpeg that PyAV brings."""
