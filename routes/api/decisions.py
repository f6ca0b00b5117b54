"""Answer links, and the page that a browser gets for one."""

import base64
import hashlib
import re
from pathlib import Path

from quart import Request, Response
from quart_trio.wrappers import TrioResponse

from posthouse.actors.access.rules import ANYONE
from posthouse.actors.inbox.links import AnswerLinks
from posthouse.actors.inbox.views import Viewer
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API, json_response
from posthouse.storage.reader import Reader
from posthouse.wire.codec import encode, timestamp
from posthouse.wire.inbox import LinkView, TaskView
from posthouse.wire.questions import Reply

routes = Routes(API)

_PAGE = Path(__file__).with_name("decision.html").read_bytes()


def _hash_of(element: bytes) -> str:
    (source,) = re.findall(rb"<%s>(.*)</%s>" % (element, element), _PAGE, re.DOTALL)
    return f"'sha256-{base64.b64encode(hashlib.sha256(source).digest()).decode()}'"


_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "Content-Security-Policy": f"default-src 'none'; connect-src 'self'; script-src {_hash_of(b'script')};"
    f" style-src {_hash_of(b'style')}; frame-ancestors 'none'",
}


@routes.get("/api/decisions/{token}", allow=ANYONE, reply=LinkView)
async def show_question(token: str, request: Request, db: Reader, links: AnswerLinks) -> Response:
    """The question behind a link, or for a browser a page to answer it on. Looking does not spend the link."""
    if request.accept_mimetypes.best_match(["application/json", "text/html"]) == "text/html":
        return TrioResponse(_PAGE, headers=_HEADERS, content_type="text/html; charset=utf-8")
    link = links.open(token)
    assert link.person.handle is not None
    view = LinkView(Viewer(db, link.person).waiting_task(link.wait), timestamp(link.expires_ms), link.person.handle)
    response = json_response(encode(view))
    response.headers.update(_HEADERS)
    return response


@routes.post("/api/decisions/{token}", allow=ANYONE, status=202)
async def answer_question(token: str, body: Reply, db: Reader, links: AnswerLinks) -> TaskView:
    """Answers as the person whom the link was sent to. An answer that is refused leaves the link usable."""
    link = links.open(token)
    return Viewer(db, link.person).task(await links.answer(link, body))
