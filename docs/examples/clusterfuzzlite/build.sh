#!/usr/bin/env bash
set -euo pipefail
tensorvet=third_party/tensorvet
read -ra flags <<<"$CFLAGS"
"$CC" "${flags[@]}" -I "$tensorvet/impl/backends/plugin/include" -c plugin.c -o "$WORK/plugin.o"
"$tensorvet/.clusterfuzzlite/build_plugin.sh" mine "$WORK/plugin.o"
