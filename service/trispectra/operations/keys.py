"""What can be done with keys."""

from collections.abc import Iterable
from dataclasses import dataclass

from trispectra.access import keys
from trispectra.access.callers import Caller
from trispectra.domain.records import Key, NewKey, Role
from trispectra.operations.store import Store


@dataclass(frozen=True)
class Keys:
    _store: Store
    _keyring: keys.Keyring

    def caller(self, secret: str) -> Caller | None:
        """None if the key is unknown or has been revoked."""
        return self._keyring.caller(secret)

    async def all(self, caller: Caller) -> list[Key]:
        return await self._store.read_and_audit(caller, keys.all_keys)

    async def create(self, caller: Caller, name: str, roles: Iterable[Role]) -> NewKey:
        return await self._store.write(caller, keys.create, name, roles)

    async def revoke(self, caller: Caller, key_id: int) -> None:
        await self._store.write_urgently(caller, keys.revoke, key_id)
