"""CUDA's runtime on cuda-host, through programs that check their own results."""

import re
import subprocess
from pathlib import Path

import pytest

from conftest import tensorvet

SOURCES = Path(__file__).parent / "kernels/runtime"

# A scenario, a fault to plant in it, and the kind and words of the one finding. @NAME stands for
# the line that ends in the comment NAME.
FAULTS = """
allocations use_after_free memory the allocation at @filled, which has been freed
allocations double_free error at @double_free: .* free the allocation at @filled again
allocations wrong_free error at @wrong_free: .* by the wrong function
allocations host_read memory at @host_read: the host reads the allocation at @filled
allocations host_write memory at @host_write: the host writes the allocation at @filled
allocations long_copy memory at @long_copy: .* 260 bytes
allocations swapped_copy memory at @swapped_copy: .* read 8 bytes that are not the device's
symbols past_a_symbol memory at @past_a_symbol: .* 16 bytes from byte 4 of .*factors
pools early_free race @early_free
two_devices wrong_device memory in kernel add: .* device 0
two_devices wrong_stream error the launch at @wrong_stream fails: device 1 is current
two_devices wrong_event error at @wrong_event: an event of device 0
explicit_waits no_stream_wait race in kernel add
explicit_waits no_device_wait race in kernel add
explicit_waits no_query race in kernel add
explicit_waits no_event_wait race in kernel add
explicit_waits no_event race in kernel add
explicit_waits stale_event race in kernel add
implicit_waits non_blocking race in kernel add
implicit_waits no_legacy_work race in kernel add
implicit_waits no_copy race in kernel add
implicit_waits no_free race in kernel add
calls_that_return_early memset race @memset
calls_that_return_early device_copy race @device_copy
calls_that_return_early pageable_copy race @pageable_copy
short_lived_streams destroy_is_no_wait race in kernel set
callbacks_and_timing destroyed_stream error at @destroyed_stream: a stream .* destroyed
captures late_join race in kernel add
captures no_join error at @no_join: a capture ends before
captures legacy_in_capture error at @legacy_in_capture: the legacy stream is used during a capture
explicit_graphs no_edge race @no_edge
graph_memory after_free_node memory in kernel add: .* which has been freed
"""
ROWS = [row.split(maxsplit=3) for row in FAULTS.strip().splitlines()]

LINES = {
    comment[1]: f"{path.name}:{number}"
    for path in SOURCES.iterdir()
    for number, line in enumerate(path.read_text().splitlines(), 1)
    if (comment := re.search(r"// (\w+)$", line))
}


def says(finding, words):
    return re.search(re.sub(r"@(\w+)", lambda name: LINES[name[1]], words), finding["summary"])


def build(folder, sources, flags):
    program = folder / "program"
    subprocess.run(["nvcc", *(SOURCES / it for it in sources), *flags, "-o", program], check=True)
    return program


def build_linked(*flags):
    return build(Path.cwd(), ["linked.cu", "linked_part.cu"], ["-rdc=true", *flags])


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """As nvcc builds one unasked: with the static runtime, and compressed PTX."""
    return build(
        tmp_path_factory.mktemp("runtime"), ["main.cu"], ["-arch=sm_80", "-g", "-lineinfo"]
    )


@pytest.mark.parametrize("arch", ["sm_80", "sm_86", "sm_90", "sm_120"])
def test_sound_uses_pass_their_own_checks_and_raise_no_alarm(program, arch):
    result = tensorvet("run", "--strict", "--set", f"arch={arch}", program)
    assert (result.status, result.report["findings"]) == (0, []), result.out + result.err
    assert "ran two_devices" in result.out
    assert f"{arch}, " in result.out


@pytest.mark.parametrize(("scenario", "fault", "kind", "words"), ROWS, ids=[row[1] for row in ROWS])
def test_a_planted_fault_is_found_with_its_line(program, scenario, fault, kind, words):
    result = tensorvet("run", program, scenario, fault)
    assert result.finding["kind"] == kind
    assert says(result.finding, words), result.out
    assert f"ran {scenario}" in result.out


def test_each_launch_past_a_limit_is_reported_and_gives_cudas_error(program):
    result = tensorvet("run", program, "mistaken_launches")
    expected = [
        "in kernel set: the launch at @zero fails: gridDim.x is 0",
        "@tall fails: gridDim.y is 65536",
        "@wide fails: a block has 2048 threads",
        "@unbounded fails: .* the 128 of its __launch_bounds__",
        "@greedy fails: .* above the limit of 48128",
        "@crowded fails: .* registers each",
        "@crowd fails: .* 9999 blocks, of which 3456",
    ]
    assert [it for it in expected if not any(says(each, it) for each in result.findings)] == []
    assert len(result.findings) == len(expected), result.out


def test_a_failed_assertion_spoils_the_device_until_it_is_reset(program):
    result = tensorvet("run", program, "mistaken_assertion")
    assert result.finding["kind"] == "crash"
    assert "ran mistaken_assertion" in result.out


def test_a_function_that_is_lacking_is_refused_when_it_is_called(program):
    assert tensorvet("run", program, "mistaken_texture").is_refusal("cudaMallocArray")


def test_code_that_the_gpu_could_not_run_is_an_error(program):
    result = tensorvet("run", "--set", "arch=sm_75", program, "launches")
    assert any(says(each, "was not built for sm_75") for each in result.findings), result.out


def test_a_stripped_program_with_the_static_runtime_is_refused(program):
    subprocess.run(["strip", program, "-o", "stripped"], check=True)
    assert tensorvet("run", "stripped").is_refusal("-cudart shared")


def test_threads_with_their_own_default_streams_are_unordered(program):
    assert tensorvet("run", program, "host_threads").status == 0
    flags = "flags=--default-stream per-thread"
    result = tensorvet("run", "--set", flags, SOURCES / "main.cu", "host_threads")
    assert result.finding["kind"] == "race"


def test_linked_device_code_runs_and_a_library_is_refused_only_when_called():
    # It stands for the driver, which a machine with no GPU lacks.
    Path("driver.c").write_text("int cuInit(unsigned flags) { return 0; }")
    driver = Path("libcuda.so.1").absolute()
    subprocess.run(["cc", "-shared", "driver.c", "-o", driver], check=True)
    linked = build_linked(
        "-arch=sm_90a", "--compress-mode=speed", f"-Xlinker=--no-as-needed,{driver}"
    )
    assert tensorvet("run", "--set", "arch=sm_90", linked).status == 0
    assert tensorvet("run", "--set", "arch=sm_90", linked, "driver").is_refusal("cuInit")


def test_a_program_with_no_ptx_is_refused_with_the_flag_to_add():
    linked = build_linked("-gencode=arch=compute_80,code=sm_80")
    assert tensorvet("run", linked).is_refusal("-gencode arch=compute_80,code=compute_80")
