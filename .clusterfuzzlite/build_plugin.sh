#!/usr/bin/env bash
# build_plugin.sh NAME OBJECT...
#
# For a user's build.sh: links a plugin's objects into the fuzz target $OUT/NAME. Its seeds are those
# of corpus/NAME/seeds in the current folder, if any.
set -euo pipefail
# shellcheck source=.clusterfuzzlite/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

objects=$(realpath "${@:2}" | paste -sd ';')
build tensorvet_plugin_target "-DTENSORVET_PLUGIN_OBJECTS=$objects"
cp "$tree/bin/tensorvet_plugin_target" "$OUT/$1"
equip "$1" "corpus/$1/seeds"
