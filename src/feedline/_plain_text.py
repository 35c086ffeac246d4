"""Makes names from the user's data safe to print."""


def plain(value: object) -> str:
    """Returns the value as one line, with control characters escaped."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))
