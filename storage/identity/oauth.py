"""OAuth grants, and who AgentID's agents and owners are on this node."""

from posthouse.storage.connection import Write
from posthouse.storage.reader import Db
from posthouse.storage.table import Row, Table
from posthouse.wire.identity.oauth import Scope
from posthouse.wire.identity.principals import Audience


class GrantRow(Row):
    id: str
    person_id: str
    address_id: str
    workspace_id: str | None
    scope: Scope
    audience: Audience
    client_id: str
    client_name: str
    redirect_uri: str
    challenge: str
    nonce: str | None
    created_ms: int
    expires_ms: int
    generation: int = 0

    @property
    def is_refreshable(self) -> bool:
        """A person's token for the API can approve spending, so only the person renews it."""
        return self.scope is Scope.AGENT or self.audience is Audience.MCP


class BoundOwner(Row):
    subject: str
    person_id: str


class BoundAgent(Row):
    subject: str
    owner_subject: str
    address_id: str


class SocialIdentity(Row):
    external_account_id: str
    subject: str
    owner_subject: str
    verified_ms: int


GRANTS = Table("oauth_grants", GrantRow)
BOUND_OWNERS = Table("agentid_owners", BoundOwner)
BOUND_AGENTS = Table("agentid_agents", BoundAgent)
SOCIAL_IDENTITIES = Table("social_identities", SocialIdentity)


def grants_of(db: Db, person_id: str, after: str, limit: int) -> list[GrantRow]:
    return GRANTS.all(
        db, "WHERE person_id = ? AND id > ? AND generation > 0 ORDER BY id LIMIT ?", person_id, after, limit
    )


def grant_ids(db: Db, person_id: str, address_id: str | None, workspace_id: str | None) -> list[str]:
    sql = (
        "SELECT id FROM oauth_grants WHERE person_id = ?1"
        " AND (?2 IS NULL OR address_id = ?2) AND (?3 IS NULL OR workspace_id = ?3)"
    )
    return [grant_id for (grant_id,) in db.rows(sql, person_id, address_id, workspace_id)]


def bound_to(db: Db, address_id: str) -> BoundAgent | None:
    return BOUND_AGENTS.one(db, "WHERE address_id = ?", address_id)


def unbind(address_id: str) -> Write:
    return Write("DELETE FROM agentid_agents WHERE address_id = ?", (address_id,))
