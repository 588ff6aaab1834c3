#!/bin/sh
# Runs `wordlattice` with the given arguments.
set -eu

# numba reads kernels only from a folder that it can write to. In the cache volume, those that are compiled later, for
# a model or for this processor, are kept too. The copy is renamed into place, since containers may start together.
if [ ! -w /tmp ]; then
    echo "error: /tmp is read-only; add --tmpfs /tmp" >&2
    exit 1
fi
built=/opt/wordlattice/kernels
place=/cache
[ -w "$place" ] || place=/tmp
kernels=$place/kernels-$(cat $built/build)-$(id -u)
if [ ! -d "$kernels" ]; then
    copy=$(mktemp -d "$kernels.XXXXXX")
    cp -R $built/. "$copy"
    mv -T "$copy" "$kernels" 2>/dev/null || rm -r "$copy"
fi
ln -sfn "$kernels" /tmp/kernels

# Models in the graphs volume take the place of the bundled ones.
if [ -z "${WORDLATTICE_GRAPHS:-}" ] && [ -n "$(ls --ignore=lost+found /graphs)" ]; then
    export WORDLATTICE_GRAPHS=/graphs
fi
exec wordlattice "$@"
