"""Who sent a request, and which bandit it is for.

A route says whom it admits by the type of its parameter `caller`, such as `caller: App`. A route
with no such parameter needs no token.
"""

from typing import Annotated

from fastapi import HTTPException

from cbhf.journal.interface import Token
from cbhf.journal.stores import DEFAULT
from cbhf.service import tokens
from cbhf.service.http.bodies import JsonRequest
from cbhf.service.registry import Registry
from cbhf.service.runtime import Runtime
from cbhf.service.tokens import Role


class Visitor(JsonRequest):
    """A request to the server as a whole, from the holder of a token.

    Attributes:
        token: What is known of the token.
        registry: The server's bandits.
    """

    token: Token
    registry: Registry

    @property
    def name(self) -> str:
        """The token's name."""
        return self.token.name

    @property
    def role(self) -> str:
        """The token's role."""
        return self.token.role

    @property
    def bandit(self) -> str:
        """The name of the bandit that the path addresses."""
        return str(self.scope.get("bandit", DEFAULT))

    async def identify(self, roles: frozenset[str]) -> None:
        """Find the token, and refuse the request unless it is in force and has one of the roles."""
        state = self.app.state
        self.registry = state.registry
        scheme, _, secret = self.authorization.partition(" ")
        # A digest can be looked up in variable time, since it gives nothing of the token away.
        digest, listing = tokens.digest(secret.strip()), await self.registry.current()
        token = tokens.FROM_ENVIRONMENT if digest == state.owner else listing.tokens.get(digest)
        if token is None or scheme.lower() != "bearer":
            detail = "send a token that is in force, as Authorization: Bearer TOKEN"
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
        if token.role not in roles:
            raise HTTPException(403, f"a token of the role {token.role} may not do this")
        self.token = token

    def may_use(self, bandit: str) -> bool:
        """Whether the token is for this bandit."""
        return self.token.bandits is None or bandit in self.token.bandits

    def check_may_use(self, bandit: str) -> None:
        """Refuse a bandit that the token is not for, without saying whether there is one."""
        if not self.may_use(bandit):
            raise HTTPException(403, f"this token is not for the bandit {bandit!r}")

    def runtimes(self) -> dict[str, Runtime]:
        """The loaded bandits that the token is for, by name."""
        return {name: one for name, one in self.registry.runtimes().items() if self.may_use(name)}


class Caller(Visitor):
    """A request to one bandit, from the holder of a token for it.

    Attributes:
        runtime: The bandit.
    """

    runtime: Runtime


def _admitting(*roles: Role) -> frozenset[str]:
    return frozenset({*roles, "owner"})


Owner = Annotated[Caller, _admitting()]
App = Annotated[Caller, _admitting("app")]
AppOrExpert = Annotated[Caller, _admitting("app", "expert")]
OwnerOrExpert = Annotated[Caller, _admitting("expert")]
AppOrMonitor = Annotated[Caller, _admitting("app", "monitor")]
AnyRole = Annotated[Caller, _admitting("app", "expert", "monitor")]

VisitingOwner = Annotated[Visitor, _admitting()]
VisitingAppOrMonitor = Annotated[Visitor, _admitting("app", "monitor")]
VisitingAnyRole = Annotated[Visitor, _admitting("app", "expert", "monitor")]
