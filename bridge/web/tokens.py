"""Who gets into `fanout ui`: those who call it by a name of its own and, where it has tokens, know one."""

import hashlib
import hmac
import ipaddress
import socket
from collections.abc import Collection

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from bridge.core.errors import UsageError
from bridge.web.pages import Posted, url
from bridge.web.visitor import require_own_site

_SHORTEST_TOKEN = 16


class Gate:
    def __init__(
        self, host: str, public_hosts: Collection[str], token: str | None, viewer_token: str | None
    ) -> None:
        self._tokens = {given: may for given, may in ((token, True), (viewer_token, False)) if given}
        if any(len(given) < _SHORTEST_TOKEN or not given.isascii() for given in self._tokens):
            raise UsageError(
                f"a token needs {_SHORTEST_TOKEN} or more ASCII characters; `openssl rand -hex 16` makes one"
            )
        self._is_local = _is_loopback(host)
        if not self._is_local and not self._tokens:
            raise UsageError(
                f"others can reach {host or 'that address'}, so the pages need a token there: "
                "set BRIDGE_UI_TOKEN, say to what `openssl rand -hex 16` prints"
            )
        self.public_hosts = [name.lower() for name in public_hosts]
        own = [] if self._is_local else [host, socket.gethostname()]
        self._names = {_without_port(name.lower()) for name in (*own, *public_hosts)}
        self.router = APIRouter()
        self.router.post("/login")(self._log_in)
        self.router.post("/logout")(self._log_out)

    @property
    def has_tokens(self) -> bool:
        return bool(self._tokens)

    def may_change(self, request: Request) -> bool:
        """Raises for whoever may not even look."""
        self._require_own_name(request)
        if not self._tokens:
            return True
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        cookie = request.cookies.get(_cookie_name(request), "")
        proof = _proof_of(bearer) if scheme.lower() == "bearer" else cookie
        return self._rights(proof, "These pages need a token.")

    async def _log_in(self, request: Request, posted: Posted, then: str = "") -> Response:
        self._require_own_name(request)
        require_own_site(request, self.public_hosts)
        proof = _proof_of(posted.get("token", "").strip())
        self._rights(proof, "That is not a token of these pages.")
        home = url(request)
        is_ours = then.startswith(home) and then[1:2] not in ("/", "\\") and then.isprintable()
        response = RedirectResponse(then if is_ours else home, 303)
        secure = request.url.scheme == "https"
        response.set_cookie(_cookie_name(request), proof, path=home, httponly=True, secure=secure)
        return response

    async def _log_out(self, request: Request) -> Response:
        self._require_own_name(request)
        require_own_site(request, self.public_hosts)
        response = RedirectResponse(url(request), 303)
        response.delete_cookie(_cookie_name(request), path=url(request))
        return response

    def _rights(self, proof: str, refusal: str) -> bool:
        for token, may_change in self._tokens.items():
            if hmac.compare_digest(proof.encode(errors="replace"), _proof_of(token).encode()):
                return may_change
        raise HTTPException(401, refusal)

    def _require_own_name(self, request: Request) -> None:
        """Another site can point its own name at this address, and then read the pages as its own."""
        name = _without_port(request.headers.get("host", "").lower())
        if not (_is_loopback(name) or name in self._names or (not self._is_local and _as_address(name))):
            raise HTTPException(
                400,
                f"These pages do not answer to the name {name}. If they should, add `--allow-host {name}`.",
            )


def _proof_of(token: str) -> str:
    """What the cookie holds in the token's place."""
    return hashlib.sha256(f"fanout ui {token}".encode(errors="replace")).hexdigest()


def _cookie_name(request: Request) -> str:
    return f"fanout_ui_{request.url.port or ''}"  # the servers of one host share their cookies


def _without_port(host: str) -> str:
    name, _, port = host.rpartition(":")
    return (name if port.isdigit() and not _as_address(host) else host).strip("[]")


def _as_address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _as_address(name)
    return address.is_loopback if address else name == "localhost"
