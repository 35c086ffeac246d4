def frame_record(content: bytes) -> bytes:
    """A record as a .rec file stores it."""
