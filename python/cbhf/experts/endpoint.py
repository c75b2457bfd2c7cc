"""Where a language model's requests go, and which key goes with them."""

import os
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit

if TYPE_CHECKING:
    import openai

OPENAI_URL = "https://api.openai.com/v1"
OPENAI_KEY = "OPENAI_API_KEY"

_THIS_MACHINE = re.compile(r"localhost|127(\.\d+){3}|::1")
_PLAIN_HEADERS = ("accept", "content-type", "user-agent")


@dataclass(frozen=True)
class Endpoint:
    """An OpenAI-compatible server. It holds the name of the key's variable, and never the key.

    Attributes:
        url: The address, up to and including any /v1.
        key_env: The environment variable that holds the key, or None to send no key.
        is_default: Whether it is the server that the OPENAI_… variables are meant for.
    """

    url: str
    key_env: str | None
    is_default: bool

    @classmethod
    def checked(cls, base_url: str | None, key_env: str | None) -> Self:
        """The server that `LLM`'s arguments of these names stand for.

        Raises:
            ValueError: Neither a server nor a key is named, or one of them is faulty.
        """
        named = os.environ.get("OPENAI_BASE_URL", "").strip().rstrip("/")
        default = named or OPENAI_URL
        if base_url is None and key_env is not None:
            raise ValueError("key_env needs base_url, the server that the key is meant for")
        has_key = bool(os.environ.get(OPENAI_KEY, "").strip())
        if base_url is None and not (named or has_key):
            raise ValueError(
                f"a language model needs a server or a key: give base_url (--llm-url), or set "
                f"{OPENAI_KEY} to use OpenAI"
            )
        url = _checked_url(default if base_url is None else base_url)
        if key_env is None and url == default and has_key:
            key_env = OPENAI_KEY
        endpoint = cls(url, key_env, url == default)
        endpoint.key()
        return endpoint

    def key(self) -> str | None:
        """The key as the environment has it now."""
        if self.key_env is None:
            return None
        if not (key := os.environ.get(self.key_env, "").strip()):
            # The message repeats only what looks like a variable, since it may be the key itself.
            if re.fullmatch(r"[A-Z]+(_[A-Z0-9]+)+", self.key_env):
                raise ValueError(f"key_env: the environment variable {self.key_env} is not set")
            raise ValueError("key_env must be the name of an environment variable that is set")
        if not re.fullmatch(r"[!-~]+", key):
            raise ValueError(f"{self.key_env} holds a space or a character that no key has")
        return key

    def without_key(self, text: str) -> str:
        """A server's message, in which the key is hidden if the server has repeated it."""
        key = os.environ.get(self.key_env or "", "").strip()
        return text.replace(key, "[key]") if key else text

    def client(self) -> "openai.AsyncOpenAI":
        """A client that makes one attempt for each call, at this address only."""
        import openai

        is_local = _THIS_MACHINE.fullmatch(urlsplit(self.url).hostname or "")
        http = openai.DefaultAsyncHttpxClient(follow_redirects=False, trust_env=not is_local)
        # Given no key, the client would read one from the environment. `headers` sets the real one.
        return openai.AsyncOpenAI(
            base_url=self.url, api_key="unused", max_retries=0, timeout=None, http_client=http
        )

    def headers(self, client: "openai.AsyncOpenAI") -> dict[str, Any]:
        """The key, and the removal of what the client took from variables meant for another server.

        Those are the organisation, the project and any custom headers.
        """
        from openai import omit

        foreign = () if self.is_default else client.default_headers
        headers: dict[str, Any] = {
            name: omit for name in foreign if name.lower() not in (*_PLAIN_HEADERS, "authorization")
        }
        key = self.key()
        return headers | {"Authorization": f"Bearer {key}" if key else omit}


def _checked_url(url: object) -> str:
    """The messages do not repeat the address, which may hold a password."""
    if not isinstance(url, str):
        raise TypeError(f"base_url must be text, not {type(url).__name__}")
    try:
        parts = urlsplit(url := url.strip().rstrip("/"))
        is_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_address = False
    if not (is_address and url.isprintable()):
        raise ValueError("base_url must be an address such as http://localhost:11434/v1")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("base_url takes no password and no query. Name a key with key_env")
    return url.removesuffix("/chat/completions")
