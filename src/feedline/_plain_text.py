"""For commands that print names from the user's data."""


def plain(value: object) -> str:
    """One line, which a terminal shows and does not obey."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))
