# shellcheck shell=bash
# How the scripts beside this one get their tools.

# What no package manager keeps for us. It can be deleted at any time.
cache=${KRYLITH_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/krylith}

# Installs Debian's packages, unless they are all there.
install_packages() {
    local as_root=()
    [ "$(dpkg-query --show --showformat '${db:Status-Status}\n' "$@" 2>&1 | sort -u)" != installed ] || return 0
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null
}

# Dawn's package for Node.js has Tint, and Microsoft's own FXC and DXC.
dawn_version=0.6.2
dawn=$cache/dawn-$dawn_version
# shellcheck disable=SC2034
microsoft_dlls=$dawn/node_modules/webgpu/dist/win32-x64

install_dawn() {
    npm install --silent --prefix "$dawn" --ignore-scripts --no-audit --no-fund --save-exact "webgpu@$dawn_version"
}
