# Shared by the scripts in this folder.

die() {
  echo "$*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

# Prints the folder that holds PostgreSQL's server programs. Debian keeps them off PATH.
postgres_bin() {
  local initdb
  initdb=$(command -v initdb || printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -V | tail -n 1)
  [ -x "$initdb" ] && dirname "$(readlink -f "$initdb")"
}
