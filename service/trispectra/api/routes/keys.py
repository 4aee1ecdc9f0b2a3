"""Making, listing and revoking keys."""

from trispectra.api.multipart import BODY_ERRORS
from trispectra.api.routing import Call, IdInPath, keyed_router, needs
from trispectra.schemas import Key, KeyRequest, NewKey

router = keyed_router("Keys")


@router.post("/keys", status_code=201, openapi_extra=needs(errors=[409, *BODY_ERRORS]))
async def create_key(call: Call, wanted: KeyRequest) -> NewKey:
    """Make a named key. Only its digest is stored, so keep the `key` in this reply."""
    return await call.service.keys.create(call.caller, wanted.name, wanted.roles)


@router.get("/keys", openapi_extra=needs())
async def list_keys(call: Call) -> list[Key]:
    """List the named keys, revoked ones too."""
    return await call.service.keys.all(call.caller)


@router.delete("/keys/{id}", status_code=204, openapi_extra=needs(errors=[404]))
async def revoke_key(call: Call, key_id: IdInPath) -> None:
    """Revoke a key, from the next request on."""
    await call.service.keys.revoke(call.caller, key_id)
