"""Interprets the errors of remote stores' clients: give up on the file, or wait and try again."""

import email.utils
import errno
import os
import ssl
import time
from typing import Any

from feedline._secrets import without_secrets


def refusal(error: Exception) -> OSError | None:
    """An OSError if trying again would not help, or None if it might.

    The error is a new one, since a client's own may hold credentials.
    """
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
    """Whether the server's certificate was refused, which is not the file's fault and will last."""
    return isinstance(error, ssl.SSLCertVerificationError)


def retry_after(error: Exception) -> float:
    """The seconds that the answer's Retry-After header asks to wait, or 0."""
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
    """Describes an error without secrets. Its own repr would show the request's headers."""
    if isinstance(status := getattr(error, "status", None), int) and status >= 400:
        return f"HTTP {status} {getattr(error, 'message', '')}".strip()
    return without_secrets(f"{type(error).__name__}: {error}".removesuffix(": "))


def _status(error: Any) -> int | None:
    """The HTTP status in an error of aiohttp, huggingface_hub or gcsfs.

    s3fs raises plain OSErrors.
    """
    if type(error) is OSError and str(error).startswith("Forbidden: "):
        return 403
    response = getattr(error, "response", None)
    for owner, name in ((error, "status"), (response, "status_code"), (error, "code")):
        if isinstance(status := getattr(owner, name, None), int):
            return status
    return None
