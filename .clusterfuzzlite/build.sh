#!/usr/bin/env bash
# Builds the project's fuzz targets for ClusterFuzzLite and OSS-Fuzz, which run a copy of this file.
set -euo pipefail
checkout=${SRC:?}/tensorvet
[[ -d $checkout ]] || checkout=$(dirname "$(readlink -f "$0")")/..
# shellcheck source=.clusterfuzzlite/common.sh
source "$checkout/.clusterfuzzlite/common.sh"

build fuzzers
first=
for target in "$tree"/fuzz/*; do
  name=$(basename "$target")
  # One program is every property's target, by the name that it is run under.
  if [[ -L $target && -n $first ]]; then ln -f "$first" "$OUT/$name"; else cp -fL "$target" "$OUT/$name"; fi
  [[ ! -L $target ]] || first=$OUT/$name
  equip "$name" "$project/corpus/$name/seeds"
  [[ ! -f $project/corpus/$name/dictionary.dict ]] || cp "$project/corpus/$name/dictionary.dict" "$OUT/$name.dict"
done
