# shellcheck shell=bash
# hold_lock PYTHON FILE WHAT: wait for a lock, and keep it until this script and its children end.
# The kernel releases it, so a killed run leaves none behind. Python takes it as macOS has no flock(1).
hold_lock() {
  mkdir -p -- "$(dirname -- "$2")"
  exec 9>>"$2"
  "$1" -I -c '
import fcntl, sys
try:
    fcntl.flock(9, fcntl.LOCK_EX | fcntl.LOCK_NB)
except BlockingIOError:
    print(f"Waiting for another {sys.argv[1]} to end", file=sys.stderr)
    fcntl.flock(9, fcntl.LOCK_EX)
except OSError:  # a disk without locks
    pass' "$3"
}
