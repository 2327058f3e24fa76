#!/bin/sh
# usage: install-packages.sh 'APT PACKAGES' 'HOMEBREW PACKAGES'
set -eu

if command -v apt-get >/dev/null; then
    sudo=$([ "$(id -u)" = 0 ] || echo sudo)
    echo "Installing $1"
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $1 >/dev/null
elif command -v brew >/dev/null; then
    brew install $2
else
    echo "Install these with your system's package manager, then try again (Debian's names): $1" >&2
    exit 1
fi
