"""The back end of `--exec`: a shell command that runs once for each message."""

import codecs
import errno
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress

import trio

from posthouse.providers.agents.backend import AgentFailed, NotReached, TurnLost
from posthouse.providers.agents.reaper import REAPER
from posthouse.providers.agents.replies import PlainAgent, Prompt, ReplyWriter
from posthouse.wire.a2a.metadata import SENDER_HEADER
from posthouse.wire.codec import encode
from posthouse.wire.dispatch.tunnel import Deliver

STDERR_TAIL_BYTES = 2000
# Between SIGTERM and SIGKILL.
GRACE_S = 2.0
# A process left in the background may keep stderr open.
STDERR_WAIT_S = 0.2
# The product's own variables may hold the address's token or a password, and the rest belong to one task.
_NOT_INHERITED = ("POSTHOUSE_", "LAGRANGE_", "TRACEPARENT", "TRACESTATE")
# The command starts only when it gets a line, which it does once it is sure to die with the tunnel.
_GATE = "read -r _ || exit; "
# What a restart or a shutdown sends. The shell reports a child's death by one of them as 128 and its number.
_STOP_SIGNALS = (signal.SIGHUP, signal.SIGKILL, signal.SIGTERM)
_CUT_OFF = {code for number in _STOP_SIGNALS for code in (-number, 128 + number)}


class Command(PlainAgent):
    """The command can call other addresses at `server`, with its task's token.

    `model_urls` points model clients at the node too. Its keys are the prefixes of their variables, like `OPENAI`.
    """

    def __init__(self, command: str, server: str, model_urls: Mapping[str, str] = {}) -> None:
        self._command = command
        self._environment = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
        self._environment["POSTHOUSE_SERVER"] = server
        self._environment.setdefault("PYTHONUNBUFFERED", "1")
        self._token_variables = ["POSTHOUSE_TOKEN", *(f"{prefix}_API_KEY" for prefix in model_urls)]
        for prefix, url in model_urls.items():
            self._environment[f"{prefix}_BASE_URL"] = url
            self._environment.pop(f"{prefix}_AUTH_TOKEN", None)  # Anthropic's client would send it as well.

    async def call(self, delivery: Deliver, reply: ReplyWriter) -> None:
        prompt, stderr_tail = Prompt.of(delivery), bytearray()
        environment = self._environment | _variables(prompt, delivery.headers)
        environment |= dict.fromkeys(self._token_variables, delivery.token) | {"POSTHOUSE_TASK": delivery.task}
        async with AsyncExitStack() as stack:
            if prompt.files:
                listing = trio.Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="posthouse-")), "files.json")
                await listing.write_bytes(encode(prompt.files))
                environment["POSTHOUSE_FILES"] = str(listing)
            process = await self._start(environment)
            stack.push_async_callback(_close_pipes, process)
            stack.enter_context(REAPER.watching(process.pid))
            try:
                await _converse(process, f"\n{prompt.text}", reply, stderr_tail)
            except* AgentFailed as failures:
                raise failures.exceptions[0] from None
        if code := process.returncode:
            how = f"exited with status {code}" if code > 0 else f"was killed by signal {-code}"
            if code in _CUT_OFF:
                raise TurnLost(f"The command {how}.")
            failure = AgentFailed(f"The command {how}.")
            # `set -x` prints variables.
            tail = stderr_tail.replace(delivery.token.encode(), b"[token]")[-STDERR_TAIL_BYTES:]
            failure.diagnostic = tail.decode(errors="ignore").strip()
            raise failure

    async def _start(self, environment: dict[str, str]) -> trio.Process:
        pipe = subprocess.PIPE
        try:
            return await trio.lowlevel.open_process(
                _GATE + self._command,
                shell=True,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                env=environment,
                start_new_session=True,
            )
        except OSError as error:
            if error.errno == errno.E2BIG:
                raise AgentFailed("The message's data is too large for LAGRANGE_DATA. Send it as a file.") from None
            raise NotReached(f"The command could not be started: {error.strerror}.") from None


def _variables(prompt: Prompt, headers: Mapping[str, str]) -> dict[str, str]:
    return {
        "LAGRANGE_TASK_ID": prompt.task_id,
        "LAGRANGE_CONTEXT_ID": prompt.context_id,
        "LAGRANGE_DATA": bytes(prompt.data).decode() if prompt.data else "",
        "LAGRANGE_ANSWER": "1" if prompt.answer else "",
        "LAGRANGE_SENDER": headers.get(SENDER_HEADER, ""),
    } | {name.upper(): headers[name] for name in ("traceparent", "tracestate") if name in headers}


async def _converse(process: trio.Process, text: str, reply: ReplyWriter, stderr_tail: bytearray) -> None:
    assert process.stdin is not None
    assert process.stdout is not None
    assert process.stderr is not None
    decoder = codecs.getincrementaldecoder("utf-8-sig")(errors="replace")
    try:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(_feed, process.stdin, text)
            nursery.start_soon(_keep_tail, process.stderr, stderr_tail)
            async for data in process.stdout:
                await reply.write(decoder.decode(data))
            await reply.write(decoder.decode(b"", final=True))
            await process.wait()
            nursery.cancel_scope.relative_deadline = STDERR_WAIT_S
    except BaseException:
        with trio.CancelScope(shield=True):
            await _end_group(process)
        raise


async def _feed(stdin: trio.abc.SendStream, text: str) -> None:
    with suppress(trio.BrokenResourceError):  # A command need not read its input.
        async with stdin:
            await stdin.send_all(text.encode())


async def _keep_tail(stderr: trio.abc.ReceiveStream, tail: bytearray) -> None:
    async for data in stderr:
        tail += data
        del tail[: -2 * STDERR_TAIL_BYTES]


async def _end_group(process: trio.Process) -> None:
    """The shell may die at once while its children are still tidying up, so the grace period is the group's."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGTERM)
        with trio.move_on_after(GRACE_S):
            await process.wait()
            while True:
                os.killpg(process.pid, 0)
                await trio.sleep(0.05)
        os.killpg(process.pid, signal.SIGKILL)
    await process.wait()


async def _close_pipes(process: trio.Process) -> None:
    for pipe in (process.stdin, process.stdout, process.stderr):
        assert pipe is not None
        await trio.aclose_forcefully(pipe)
