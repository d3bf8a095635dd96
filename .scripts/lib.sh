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

LLAMA_CPP=9222

# Installs that release of llama.cpp in the folder $1, unless it is there.
install_llama() {
  local manager
  [ ! -x "$1/bin/llama-server" ] || return 0
  manager=$(command -v micromamba || command -v mamba || command -v conda) ||
    die "llama.cpp comes from conda-forge: put micromamba, mamba or conda on PATH"
  echo "Installing in .tools: llama.cpp $LLAMA_CPP"
  "$manager" create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "llama.cpp=$LLAMA_CPP=cpu*" >/dev/null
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
