"""Keeps the passwords, tokens and signatures of URLs out of messages and caches."""

import hashlib
import re

_USER_INFO = re.compile(
    r"""(?ix)
    (?: (?<=http://) | (?<=https://) ) [^/?\s]*@      # on the web, a lone name is often a token
    | (?<=://) [^/:\s\[]* : (?!: | \d*[/?]) [^\s?]*@  # a name and a password, not a host and a port
    """
)
_QUERY = re.compile(r"""\?([^\s'"]+)""")
_SIGNATURE = re.compile(
    r"(?i)sig|hmac|.*(signature|credentials?|secret|password|passwd|pwd|security-token)"
    r"|.*(api|access|secret)[-_]?(key|token)([-_]?id)?"
)
# A token that comes with no file name may be all that says which file is meant.
_TOKEN = re.compile(r"(?i)jwt|auth|authorization|.*token")
_FILE_NAME = re.compile(r"(?i)/[^/]*\.(?!php|aspx?|jsp|cgi)\w+$")
# What is issued anew with each signature: by S3, Google, Alibaba, CloudFront and Azure.
_TERMS = re.compile(
    r"(?i)x-(amz|goog|oss)-(algorithm|date|expires|signedheaders|signature-version)"
    r"|expires|policy|key-pair-id|googleaccessid"
    r"|s[eiprstv]|srt|spr|sip|sdd|sk[estv]|sk[ot]id|s[au]oid|scid"
)
_DOUBTFUL_NAME = re.compile(r"(?i)code|pass|.*(key|auth|token|sign|session).*")
_DOUBTFUL_VALUE = re.compile(r"[A-Za-z0-9]{20}")
_DIGEST = re.compile(r"<[0-9a-f]{16}>")


def without_secrets(text: str) -> str:
    """Removes the secrets of a URL, or of each URL in a message. Other text stays as it is.

    URLs that differ only in their signature give the same result, and others stay apart: a query
    value that may be either a secret or a name is replaced by its digest.
    """
    if "://" not in text:
        return text
    start, mark, rest = _USER_INFO.sub("", text).partition("://")
    return start + mark + _QUERY.sub(_public_query, rest)


def _public_query(match: re.Match[str]) -> str:
    parameters = [part.partition("=") for part in match[1].split("&")]
    names_a_file = _FILE_NAME.search(match.string, 0, match.start())
    kept = [
        (name, equals, value)
        for name, equals, value in parameters
        if not (_SIGNATURE.fullmatch(name) or (names_a_file and _TOKEN.fullmatch(name)))
    ]
    if len(kept) < len(parameters):
        kept = [parameter for parameter in kept if not _TERMS.fullmatch(parameter[0])]
    return "?" + "&".join(_masked(*parameter) for parameter in kept) if kept else ""


def _masked(name: str, equals: str, value: str) -> str:
    if not equals:
        return _digest(name) if _DOUBTFUL_VALUE.search(name) else name
    doubtful = (
        _DOUBTFUL_NAME.fullmatch(name) or _TOKEN.fullmatch(name) or _DOUBTFUL_VALUE.search(value)
    )
    return f"{name}={_digest(value) if doubtful and not _DIGEST.match(value) else value}"


def _digest(value: str) -> str:
    return f"<{hashlib.sha256(value.encode(errors='backslashreplace')).hexdigest()[:16]}>"
