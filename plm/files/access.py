"""Giving a new file or folder the owner, group, mode and ACL of the one that it replaces."""

import os
import stat
from contextlib import suppress
from pathlib import Path

_ACLS = ("system.posix_acl_access", "system.posix_acl_default", "system.nfs4_acl")


def copy_access(old: Path, new: Path) -> None:
    """Where the group or the ACL cannot be kept, `new` is closed to all but its owner."""
    status = old.stat()
    mode = stat.S_IMODE(status.st_mode)
    if not (_copy_owners(status, new) and _copy_acls(old, new)):
        mode &= stat.S_IRWXU | _open_to_all(old, mode)
    with suppress(OSError):  # some disks have one mode for all their files
        new.chmod(mode)


def hand_down_group(old: Path, new: Path) -> None:
    """Have the files that are made in the private folder `new` get the group and ACL that `old` gives."""
    status = old.stat()
    _copy_owners(status, new)
    _copy_acls(old, new, ("system.posix_acl_default",))
    with suppress(OSError):
        new.chmod(stat.S_IRWXU | status.st_mode & stat.S_ISGID)


def _open_to_all(old: Path, mode: int) -> int:
    """Return the bits of what everybody may do, whichever group they are in."""
    shared = 0 if _acls(old, _ACLS) else mode & mode >> 3 & stat.S_IRWXO
    return shared << 3 | shared


def _copy_owners(status: os.stat_result, new: Path) -> bool:
    """Say whether `new` has the group. Only root can keep another's file for its owner."""
    found = new.stat()
    if (found.st_uid, found.st_gid) != (status.st_uid, status.st_gid):
        for owner in (status.st_uid, -1):
            with suppress(OSError):
                os.chown(new, owner, status.st_gid)
                return True
    return found.st_gid == status.st_gid


def _acls(path: Path, names: tuple[str, ...]) -> dict[str, bytes]:
    if hasattr(os, "listxattr"):
        with suppress(OSError):
            return {name: os.getxattr(path, name) for name in os.listxattr(path) if name in names}
    return {}


def _copy_acls(old: Path, new: Path, names: tuple[str, ...] = _ACLS) -> bool:
    wanted, inherited = _acls(old, names), _acls(new, names)
    try:
        for name in inherited.keys() - wanted.keys():
            os.removexattr(new, name)
        for name, value in wanted.items():
            os.setxattr(new, name, value)
    except OSError:
        return False
    return True
