"""A write that either replaces a file whole or leaves it as it was."""

import contextlib
import os
import stat
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

PARTIAL = ".partial"
_PAUSES = (0.05, 0.2, 0.5, 1.0)  # seconds


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A draft, which takes the file's place only if the block ends well."""
    target = path.resolve()  # a link stays a link
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}{PARTIAL}")
    try:
        old = target.stat() if target.exists() else None
        draft.touch(0o600 if old else 0o666, exist_ok=False)
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if old:
            _inherit(draft, old)
        _replace(draft, target)
    except OSError as error:
        if error.filename not in (None, str(draft)):  # it is about a file that the block read
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def _replace(draft: Path, target: Path) -> None:
    """Windows refuses while another program, such as a virus scanner, has either file open."""
    for pause in _PAUSES:
        try:
            draft.replace(target)
            return
        except PermissionError:
            time.sleep(pause)
    draft.replace(target)


def _inherit(draft: Path, old: os.stat_result) -> None:
    """Those who could read the old file, and no others, can read the new one."""
    mode = stat.S_IMODE(old.st_mode)
    if (own := draft.stat()).st_gid != old.st_gid or own.st_uid != old.st_uid:
        try:
            os.chown(draft, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
        except PermissionError:
            mode &= ~stat.S_IRWXG
    draft.chmod(mode)


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)
