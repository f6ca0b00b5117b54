"""Has a person approve a login in their browser, with PKCE (RFC 7636) and a loopback redirect (RFC 8252)."""

import base64
import hashlib
import queue
import secrets
import threading
import webbrowser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import click

from posthouse.cli.terminal import echo

PATIENCE_S = 600


def authorize(server: str, wanted: dict[str, str], open_browser: bool) -> dict[str, str]:
    """Returns what /api/cli/token takes."""
    verifier = secrets.token_urlsafe(48)
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=").decode()
    url = f"{server}/app/cli?{urlencode({'challenge': challenge, **wanted})}"
    if open_browser:
        return {"code": _code_by_redirect(url), "verifier": verifier}
    echo(f"Open this link in any browser, and approve the login:\n\n  {url}\n", err=True)
    return {"code": click.prompt("Code", err=True).strip(), "verifier": verifier}


def _code_by_redirect(url: str) -> str:
    state = secrets.token_urlsafe(16)
    codes: queue.Queue[str] = queue.Queue()

    class Callback(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            query = dict(parse_qsl(urlsplit(self.path).query))
            if not secrets.compare_digest(query.get("state", "").encode(), state.encode()):
                self.send_error(404)
                return
            page = b"You can close this tab and go back to the terminal.\n"
            self.send_response(200)
            self.send_header("Content-Type", "text/plain")
            self.send_header("Content-Length", str(len(page)))
            self.end_headers()
            self.wfile.write(page)
            codes.put(query.get("code", ""))

        def log_message(self, *arguments: object) -> None:
            """The request holds the code."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Callback) as listener:
        url += "&" + urlencode({"redirectUri": f"http://127.0.0.1:{listener.server_port}/callback", "state": state})
        echo(f"Approve the login in your browser. With none on this machine, use --no-browser.\n\n  {url}\n", err=True)
        threading.Thread(target=listener.serve_forever, args=(0.05,), daemon=True).start()
        # Opening some browsers returns only once they are closed.
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        try:
            code = codes.get(timeout=PATIENCE_S)
        except queue.Empty:
            raise click.ClickException(f"nobody approved the login within {PATIENCE_S // 60} minutes") from None
        finally:
            listener.shutdown()
    if not code:
        raise click.ClickException("the login was declined")
    return code
