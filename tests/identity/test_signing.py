import jwt

from posthouse.actors.identity.signing import Purpose, SigningKeys


async def test_a_rotation_keeps_what_was_signed_valid_unless_it_revokes(node):
    def sign():
        key = node.wiring.get(SigningKeys).current(Purpose.VOUCHER)
        return jwt.encode({}, jwt.Key.load(key.private, "ES256"), headers={"kid": key.kid})

    async def verifies(token):
        keys = jwt.PyJWKSet.from_dict((await node.http.get("/.well-known/jwks.json")).json())
        kid = jwt.get_unverified_header(token)["kid"]
        return any(key.key_id == kid and jwt.decode(token, key, ["ES256"]) == {} for key in keys)

    first = sign()
    await node.operator().post("/signing-keys", json={})
    second = sign()
    await node.restart()
    assert await verifies(first) and await verifies(second)
    node.clock.skip(31 * 24 * 3600)
    assert not await verifies(first) and await verifies(second)
    await node.operator().post("/signing-keys", json={"revoke": True})
    assert not await verifies(second) and await verifies(sign())
