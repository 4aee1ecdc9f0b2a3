"""Making, listing and revoking keys."""

from trispectra.api.routing import Call, IdInPath, keyed_router, needs
from trispectra.gallery.keys import all_keys
from trispectra.schemas import Key, KeyRequest, NewKey

router = keyed_router("Keys")


@router.post("/keys", status_code=201, openapi_extra=needs())
async def create_key(call: Call, wanted: KeyRequest) -> NewKey:
    """Make a named key. Only its digest is stored, so keep the `key` in this reply."""
    return await call.service.store.run(call.caller, call.service.keyring.create, wanted)


@router.get("/keys", openapi_extra=needs())
async def list_keys(call: Call) -> list[Key]:
    """List the named keys, revoked ones too."""
    return await call.service.store.run(call.caller, all_keys)


@router.delete("/keys/{id}", status_code=204, openapi_extra=needs())
async def revoke_key(call: Call, key_id: IdInPath) -> None:
    """Revoke a key, from the next request on."""
    await call.service.store.run(call.caller, call.service.keyring.revoke, key_id)
