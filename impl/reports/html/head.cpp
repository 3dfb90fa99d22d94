#include "reports/html/parts.hpp"

namespace tensorvet {

// The page has no script and loads nothing, and its policy holds it to that.
std::string_view page_head() {
  return R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --line: #8884; --shade: #8881; --red: #cf222e; --green: #2da44e; --amber: #d4a72c }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 68rem; margin: 1.5rem auto; padding: 0 1rem; overflow-wrap: anywhere }
header { border-left: 6px solid var(--colour); background: color-mix(in srgb, var(--colour) 10%, transparent); padding: .6rem 1rem; border-radius: 4px }
header.wrong { --colour: var(--red) }
header.right { --colour: var(--green) }
header.open { --colour: var(--amber) }
header p { margin: .1rem 0 }
h1 { font-size: 1.6rem; margin: 0 }
h2 { font-size: 1.2rem; margin: 2rem 0 .5rem }
h3 { font-size: 1rem; margin: 0 0 .5rem }
pre, code, h3 b, .index a, .source, .picture table { font-family: ui-monospace, monospace; font-size: 13px }
pre { background: var(--shade); padding: .6rem .8rem; border-radius: 4px; white-space: pre-wrap }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0 1rem }
dt, figcaption, .note { opacity: .75 }
dd { margin: 0 }
figure { margin: 1rem 0 }
figcaption:last-child { margin-top: .4rem }
summary { cursor: pointer }
.index { border-collapse: collapse; width: 100%; font-size: 14px }
.index th { text-align: left; font-weight: normal; opacity: .75 }
.index th, .index td { padding: .2rem .6rem .2rem 0; border-bottom: 1px solid var(--line); white-space: nowrap; vertical-align: top }
.index .rest { max-width: 0; width: 100%; overflow: hidden; text-overflow: ellipsis }
.index .count { text-align: right }
.finding { border-top: 1px solid var(--line); margin-top: 1.5rem; padding-top: .8rem }
h2 + .finding { border: 0; margin: 0; padding: 0 }
.finding:target h3 { background: #d4a72c33 }
.source { border: 1px solid var(--line); border-radius: 4px; overflow-x: auto }
.source figcaption { padding: .2rem .6rem; background: var(--shade) }
.source table { border-collapse: collapse; width: 100% }
.source th { font-weight: normal; opacity: .6; text-align: right; padding: 0 .8rem; width: 1%; white-space: nowrap; user-select: none }
.source td { white-space: pre }
.source tbody + tbody { border-top: 1px dashed var(--line) }
.cited { background: #cf222e2a }
.never { background: #d4a72c40 }
.scroll { overflow-x: auto }
.scroll table { border-spacing: 2px; overflow-wrap: normal }
.scroll th { font-weight: normal; text-align: right; padding: 0 .4rem }
.scroll td { text-align: center; border-radius: 3px }
.matrix { font-size: 13px }
.matrix thead th { writing-mode: sideways-lr; text-align: left; vertical-align: bottom; padding: .3rem .6rem }
.matrix td a { color: inherit; display: block; text-decoration: none }
.picture td { padding: .3rem .6rem }
.picture td small { display: block }
.picture svg { max-width: 100%; height: auto }
.key { padding: .1rem .5rem; border-radius: 3px; white-space: nowrap; font-weight: normal; font-size: 13px }
.passed { background: #2da44e40; fill: #2da44e40 }
.failed, .new { background: var(--red); fill: var(--red); color: #fff }
.undetermined, .convention { background: #d4a72c66; fill: #d4a72c99 }
.unsupported, .known { background: #8883; fill: #8885 }
.untried { outline: 1px dashed var(--line); outline-offset: -1px }
.nodes { display: flex; flex-wrap: wrap; gap: 2px }
.nodes * { width: 11px; height: 11px; border-radius: 2px }
.nodes.many { gap: 1px }
.nodes.many * { width: 6px; height: 6px; border-radius: 0 }
.drift { width: 100%; height: auto; font-size: 12px }
.drift text { fill: currentColor }
.drift line { stroke: var(--line) }
.drift rect { fill: #0969da }
.drift rect.failed { fill: var(--red) }
.drift polyline { fill: none; stroke: currentColor; stroke-width: 1.5 }
.problem { border-left: 4px solid var(--amber); padding-left: .8rem }
</style>
)";
}

}  // namespace tensorvet
