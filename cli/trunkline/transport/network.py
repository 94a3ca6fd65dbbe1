"""The server's address, and the httpx client that reaches it."""

import ipaddress
import os
import re
import ssl
from contextlib import suppress
from urllib.request import getproxies, proxy_bypass

import httpx

from trunkline.errors import TrunklineError
from trunkline.local import transport as local
from trunkline.transport.trust import USUAL, Trust
from trunkline.version import __version__


def clean_url(text: str) -> str:
    """A server's URL as people paste it, without a trailing slash. A path prefix is kept."""
    url = text.strip().rstrip("/")
    if url == local.URL:
        return url
    try:
        parsed = httpx.URL(url)
        valid = parsed.scheme in ("http", "https") and parsed.host and (parsed.port or 0) < 2**16
    except (httpx.InvalidURL, UnicodeError):
        valid = False
    if "@" in url.partition("://")[2].partition("/")[0]:
        raise TrunklineError("the server's URL must not hold a user name or password; the token signs you in")
    if not valid or re.search(r"[\s?#]", url):
        raise TrunklineError(f"{text!r} is not a server's URL; write it like http://127.0.0.1:4747")
    return url


def clean_token(text: str) -> str:
    token = text.strip()
    if not re.fullmatch(r"[!-~]+", token):
        raise TrunklineError("the token is empty or holds a space or an odd character; copy it again (tl_...)")
    return token


def proxy_for(url: str) -> str | None:
    """The proxy that the environment sets for this URL. Traffic to this machine never takes one."""
    parsed = httpx.URL(url)
    if url == local.URL or _is_loopback(parsed.host):
        return None
    proxies = getproxies()
    proxy = proxies.get(parsed.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(parsed.netloc.decode()) or _is_in_a_range(parsed.host, proxies.get("no", "")):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def verification(url: str, trust: Trust) -> ssl.SSLContext | bool:
    """httpx's `verify`. Loading certificates takes longer than the rest of a verb, and http:// has no use for them."""
    return trust.context(url) or httpx.URL(url).scheme == "https"


def http_client(url: str, token: str | None, trust: Trust = USUAL) -> httpx.Client:
    """A client whose paths are relative to `url`. It follows no redirect, so the token goes nowhere else."""
    headers = {"User-Agent": f"trunkline/{__version__}", "Accept": "application/json"}
    if token is not None:
        headers["Authorization"] = f"Bearer {clean_token(token)}"
    if local.is_local(url):
        return httpx.Client(base_url=local.BASE_URL, headers=headers, transport=local.Transport())
    try:
        transport = httpx.HTTPTransport(verify=verification(url, trust), proxy=proxy_for(url))
    except OSError as error:
        raise TrunklineError(f"cannot load certificates: {error}; check SSL_CERT_FILE") from error
    except (ImportError, ValueError, httpx.InvalidURL) as error:
        raise TrunklineError(
            f"the proxy that the environment sets is not an HTTP proxy; add {httpx.URL(url).host} to NO_PROXY"
        ) from error
    return httpx.Client(base_url=url, headers=headers, transport=transport)


def is_sandboxed() -> bool:
    """Whether Codex says that it keeps this command off the network. It can be wrong, so a request is still tried."""
    return bool(os.environ.get("CODEX_SANDBOX_NETWORK_DISABLED"))


def _is_in_a_range(host: str, no_proxy: str) -> bool:
    """Whether the host is an address within one of NO_PROXY's entries, which urllib compares only as text."""
    for entry in re.split(r"[,\s]+", re.sub(r"[\[\]]", "", no_proxy)):
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False):
                return True
    return False


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
