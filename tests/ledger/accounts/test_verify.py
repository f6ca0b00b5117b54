"""Each check of `posthouse verify` can fail."""

import apsw
import pytest

from tests.support.credits import ok

TAMPERINGS = [
    ("UPDATE balances SET granted_uc = granted_uc + 1", {"balances"}),
    ("UPDATE balances SET day_spent_uc = 0", {"balances"}),
    ("DELETE FROM balances", {"balances"}),
    ("UPDATE payables SET paid_uc = 1", {"payables"}),
    ("UPDATE holds SET status = 'released' WHERE status = 'held'", {"holds"}),
    ("DELETE FROM letters WHERE timer = 'expiry'", {"holds"}),
    ("DROP TRIGGER postings_never_go; DELETE FROM postings WHERE entry = 'capture'", {"balances", "holds", "payables"}),
    ("UPDATE letters SET set_aside = 'crashed'", {"messages"}),
    ("DELETE FROM offers", {"foreign keys"}),
    (
        "PRAGMA writable_schema = ON; UPDATE sqlite_schema SET sql = replace(sql, '(owner_id)', '(name)')"
        " WHERE name = 'merchants_by_owner'",
        {"file"},
    ),
]


@pytest.mark.parametrize(("sql", "failing"), TAMPERINGS)
async def test_tampering_is_found(market, sql, failing):
    ok(await market.redeem("capture", await market.hold(100), 60))
    await market.hold(10)
    assert await market.problems() == {}
    await market.node.stop()
    connection = apsw.Connection(str(market.node.folder / "posthouse.db"))
    connection.execute(sql).fetchall()
    connection.close()
    await market.node.start()
    assert set(await market.problems()) == failing
