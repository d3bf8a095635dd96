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

# Succeeds if the log $1 advises qilbeed's AppArmor profile, and the user agrees to install it.
offer_apparmor_profile() {
  local answer
  grep -q 'apparmor-profile | sudo' "$1" && [ -t 0 ] || return 1
  read -r -p "Run those two commands now? Whoever can run this qilbeed can then use user namespaces. [y/N] " answer
  [[ $answer == [yY]* ]] &&
    qilbeed apparmor-profile | sudo tee /etc/apparmor.d/qilbeed >/dev/null &&
    sudo apparmor_parser --replace /etc/apparmor.d/qilbeed
}
