"""What the errors of the stores' clients mean: give up on the file, or wait and ask again."""

import email.utils
import errno
import os
import ssl
import time
from typing import Any

from feedline._secrets import without_secrets


def refusal(error: Exception) -> OSError | None:
    """A new OSError if trying again would not help. A client's own may hold credentials."""
    status = _status(error) or 0
    if isinstance(error, FileNotFoundError) or status in (404, 410):
        return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    if status in (408, 429) or status >= 500:
        return None
    final = (
        isinstance(error, PermissionError | IsADirectoryError | NotADirectoryError)
        or status >= 400
        or getattr(error, "errno", None) == errno.EINVAL
        or isinstance(error, ValueError | TypeError | NotImplementedError)
        or "Credentials" in type(error).__name__
    )
    return OSError(in_words(error)) if final else None


def is_untrusted(error: Exception) -> bool:
    """Whether the server's certificate was refused, which is neither a file's fault nor passing."""
    return isinstance(error, ssl.SSLCertVerificationError)


def retry_after(error: Exception) -> float:
    """The seconds for which the answer asks to be left alone, or 0."""
    response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
    if isinstance(response, dict):  # botocore's
        headers = response.get("ResponseMetadata", {}).get("HTTPHeaders")
    else:
        headers = getattr(response or error, "headers", None)
    text = str((headers or {}).get("retry-after", "")).strip()
    if text.isdecimal():
        return float(text)
    date = email.utils.parsedate_tz(text)
    return max(email.utils.mktime_tz(date) - time.time(), 0) if date else 0


def in_words(error: Exception) -> str:
    """What went wrong. The repr of a client's error would show the request's headers."""
    if isinstance(status := getattr(error, "status", None), int) and status >= 400:
        return f"HTTP {status} {getattr(error, 'message', '')}".strip()
    return without_secrets(f"{type(error).__name__}: {error}".removesuffix(": "))


def _status(error: Any) -> int | None:
    """As aiohttp, huggingface_hub and gcsfs report it. s3fs raises the usual OSErrors."""
    if type(error) is OSError and str(error).startswith("Forbidden: "):
        return 403
    response = getattr(error, "response", None)
    for owner, name in ((error, "status"), (response, "status_code"), (error, "code")):
        if isinstance(status := getattr(owner, name, None), int):
            return status
    return None
