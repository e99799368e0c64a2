"""HTTP for downloads: the owner's proxy and certificates, and a token that stays with its host."""

from __future__ import annotations

import re
import ssl
import urllib.request
from collections.abc import Mapping
from contextlib import closing, suppress
from http.client import HTTPException, HTTPResponse
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import urlsplit

from .._core.errors import SparkError

NETWORK_ERRORS = (OSError, HTTPException)
_LONGEST_REASON = 400
CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


class _Redirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, req: urllib.request.Request, *args: Any, **kwargs: Any) -> Any:
        following = super().redirect_request(req, *args, **kwargs)
        if following and urlsplit(following.full_url)[:2] != urlsplit(req.full_url)[:2]:
            following.remove_header("Authorization")
        return following


class _Proxies(urllib.request.ProxyHandler):
    """A handler that takes `no_proxy` from the given settings; urllib would read only the process's own."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._settings = {k.lower()[:-6]: v for k, v in env.items() if k.lower().endswith("_proxy") and v}
        super().__init__({k: v for k, v in self._settings.items() if k in ("http", "https")})

    def proxy_open(self, req: urllib.request.Request, proxy: str, type: str) -> Any:
        if urllib.request.proxy_bypass_environment(req.host, self._settings):  # type: ignore[attr-defined]
            return None
        return super().proxy_open(req, proxy, type)


class Client:
    """An HTTP client. `timeout` is the silence that is a stall, and `patience` how long to retry with no progress.

    The Hub refuses a stale token even for what is public, so one that is `optional` is then dropped.
    """

    def __init__(
        self, env: Mapping[str, str], token: str, timeout: float, patience: float, optional: bool = False
    ) -> None:
        self.token, self.timeout, self.patience = token, timeout, patience
        self.has_dropped_token, self._optional = False, optional
        trust = ssl.create_default_context()
        for name in CA_VARIABLES:
            if env.get(name):
                try:
                    trust.load_verify_locations(env[name])
                except OSError as error:
                    raise SparkError(
                        f"{name}={env[name]} holds no readable certificates ({error}). Correct spark_download_env."
                    ) from error
        self._opener = urllib.request.build_opener(
            _Proxies(env), _Redirects(), urllib.request.HTTPSHandler(context=trust)
        )

    def open(self, url: str, **headers: str) -> HTTPResponse:
        # PyTorch's host refuses urllib's own name.
        ours = {"User-Agent": "dgx_spark.vllm", **({"Authorization": f"Bearer {self.token}"} if self.token else {})}
        request = urllib.request.Request(url, headers={**ours, **headers})
        try:
            response: HTTPResponse = self._opener.open(request, timeout=self.timeout)
        except HTTPError as error:
            with closing(error):
                error.msg = _explanation(error)
            if error.code != 401 or "Authorization" not in ours or not self._optional:
                raise
            self.token, self.has_dropped_token = "", True
            return self.open(url, **headers)
        return response


def _explanation(error: HTTPError) -> str:
    """Return the status's name, and the server's own words unless they are a whole page."""
    said = error.headers.get("X-Error-Message", "")
    if not said and error.headers.get("Content-Type", "").startswith(("text/plain", "application/json")):
        with suppress(*NETWORK_ERRORS):
            said = error.read(_LONGEST_REASON).decode(errors="replace")
    words = " ".join("".join(each if each.isprintable() else " " for each in said[:_LONGEST_REASON]).split())
    return f"{error.reason}: {words.rstrip('.')}" if words else str(error.reason)


def is_final(error: Exception) -> bool:
    """Return whether asking again would get the same refusal."""
    if isinstance(error, HTTPError):
        return error.code < 500 and error.code not in (408, 429)
    return isinstance(getattr(error, "reason", None), (ssl.SSLCertVerificationError, FileNotFoundError))


def is_from_elsewhere(error: Exception, url: str) -> bool:
    """Return whether it was the target of a redirect that answered."""
    return isinstance(error, HTTPError) and error.url != url


def pause_after(error: Exception, failures: int) -> float:
    """Return the seconds to wait: what the server asks for, else a growing pause."""
    if isinstance(error, HTTPError):
        asked = re.fullmatch(r"(\d+)", error.headers.get("Retry-After", ""))
        if error.code == 429:
            asked = asked or re.search(r"\bt=(\d+)", error.headers.get("RateLimit", ""))
        if asked:
            return max(float(asked[1]), 0.1)
    return min(0.1 * 2.0**failures, 15.0)


def reason(error: Exception) -> str:
    if isinstance(error, HTTPError):
        return f"HTTP {error.code} {error.reason}"
    return str(error.reason if isinstance(error, URLError) else error) or type(error).__name__
