"""Agents' pictures, as files in the data folder. An address has one picture, and one upload under way."""

import io
import os
import shutil
from pathlib import Path

import trio

from posthouse.storage.store import Store
from posthouse.wire.errors import Invalid, NotFound, TooLarge
from posthouse.wire.ids import new_id

MAX_UPLOAD_BYTES = 2 * 1024 * 1024
MAX_SIDE = 4096
STORED_SIDE = 512
FORMATS = ("PNG", "JPEG", "WEBP", "GIF")


def check_size(size: int) -> None:
    if size > MAX_UPLOAD_BYTES:
        raise TooLarge(f"an avatar has at most {MAX_UPLOAD_BYTES} bytes")


class Avatars:
    def __init__(self, store: Store) -> None:
        self._folder = store.folder / "avatars"
        # One step at a time, which also bounds the memory that decoding takes.
        self._thread = trio.CapacityLimiter(1)

    def picture(self, address_id: str) -> Path | None:
        path = self._folder / address_id / "avatar.png"
        return path if path.exists() else None

    async def start_upload(self, address_id: str) -> str:
        return await trio.to_thread.run_sync(self._start_upload, address_id, limiter=self._thread)

    async def receive(self, address_id: str, upload_id: str, content: bytes) -> None:
        check_size(len(content))
        await trio.to_thread.run_sync(
            lambda: self._upload(address_id, upload_id).write_bytes(content), limiter=self._thread
        )

    async def finalize(self, address_id: str, upload_id: str) -> None:
        await trio.to_thread.run_sync(self._finalize, address_id, upload_id, limiter=self._thread)

    def remove(self, address_id: str) -> None:
        shutil.rmtree(self._folder / address_id, ignore_errors=True)

    def _start_upload(self, address_id: str) -> str:
        folder, upload_id = self._folder / address_id, new_id("upl")
        folder.mkdir(parents=True, exist_ok=True)
        for abandoned in folder.glob("upl_*"):
            abandoned.unlink(missing_ok=True)
        (folder / upload_id).touch()
        return upload_id

    def _finalize(self, address_id: str, upload_id: str) -> None:
        upload = self._upload(address_id, upload_id)
        picture = _redrawn(upload.read_bytes())
        with upload.open("wb") as file:
            file.write(picture)
            file.flush()
            os.fsync(file.fileno())
        upload.replace(upload.with_name("avatar.png"))

    def _upload(self, address_id: str, upload_id: str) -> Path:
        for path in (self._folder / address_id).glob("upl_*"):
            if path.name == upload_id:
                return path
        raise NotFound("no such upload; start a new one")


def _redrawn(content: bytes) -> bytes:
    """Only pixels survive: no metadata, and nothing that is also a script or an archive."""
    from PIL import Image, ImageOps  # Slow to import, and rarely needed.

    try:
        with Image.open(io.BytesIO(content), formats=FORMATS) as image:
            if max(image.size) > MAX_SIDE:
                raise Invalid(f"an avatar is at most {MAX_SIDE} pixels wide and high")
            pixels = ImageOps.exif_transpose(image).convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise Invalid(f"the upload is not a whole image in one of {', '.join(FORMATS)}") from None
    pixels.thumbnail((STORED_SIDE, STORED_SIDE))
    pixels.info.clear()
    pixels.save(output := io.BytesIO(), "PNG")
    return output.getvalue()
