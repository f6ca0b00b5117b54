"""Everyone who calls in the access test, and the groups that its tables are written in.

Two workspaces, `home` and `away`, have a person in each role. The things that the tables are about are in `home` and
belong to `member`: the public agent `helper`, the agent `sibling`, which takes connections, a merchant, and tasks.
`colleague` is a second member there. The operator is in neither workspace.
"""

ROLES = ("viewer", "member", "admin", "owner")


def both(*people):
    return {f"{person} {credential}" for person in people for credential in ("session", "key")}


ANONYMOUS = {"anonymous"}
MEMBER, COLLEAGUE, OPERATOR = both("member"), both("colleague"), both("operator")
READ_ONLY_KEY = {"member key capped to viewer"}
DEMOTED_KEY = {"owner key capped to member"}
AGENT, SIBLING, AWAY_AGENT = {"helper token"}, {"sibling token"}, {"away-agent token"}
MERCHANT_KEY, CATALOG_KEY, AWAY_MERCHANT_KEY = {"merchant key"}, {"catalog-only merchant key"}, {"away merchant key"}

# People with a role or a higher one, each in their own workspace.
OWNERS = both("owner", "away-owner") | OPERATOR
ADMINS = OWNERS | both("admin", "away-admin")
MEMBERS = ADMINS | MEMBER | COLLEAGUE | DEMOTED_KEY | both("away-member")
PEOPLE = MEMBERS | READ_ONLY_KEY | both("viewer", "away-viewer")

SESSIONS = {name for name in PEOPLE if name.endswith(" session")}
AGENTS = AGENT | SIBLING | AWAY_AGENT
MERCHANT_KEYS = MERCHANT_KEY | CATALOG_KEY | AWAY_MERCHANT_KEY
EVERYONE = ANONYMOUS | PEOPLE | AGENTS | MERCHANT_KEYS

HOME = both(*ROLES, "colleague") | READ_ONLY_KEY | DEMOTED_KEY | AGENT | SIBLING
AWAY = (PEOPLE | AGENTS) - HOME
# Those who may change something, and those who may change what is a person's own, like their money.
ACTORS = MEMBERS | AGENTS
PERSONAL_WRITERS = MEMBERS | SESSIONS

# Credentials that count for nothing unless a row names them. They are tried wherever anonymous callers are refused.
STRAYS = {"revoked key", "revoked token", "away-owner session naming home", "away-owner key naming home"}
