import platform
from pathlib import Path

import pytest

import cymeans
from samples import run_python

REPORT = "import cymeans; print(cymeans.build_info().instruction_set)"


@pytest.mark.parametrize("name", cymeans.build_info().available_instruction_sets)
def test_the_environment_forces_an_instruction_set(name):
    assert run_python(REPORT, CYMEANS_ISA=name.upper()).stdout.strip() == name


def test_an_unavailable_instruction_set_is_refused_with_the_choices():
    message = run_python(REPORT, CYMEANS_ISA="mmx").stderr.splitlines()[-1]
    assert message.startswith("ImportError: CYMEANS_ISA='mmx'")
    assert "scalar" in message


@pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="reads /proc/cpuinfo"
)
def test_the_widest_instruction_set_of_the_processor_is_chosen():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    expected = "avx512" if "avx512vl" in flags else "avx2" if "avx2" in flags else "sse2"
    assert run_python(REPORT, CYMEANS_ISA="").stdout.strip() == expected


def test_the_import_loads_nothing_beyond_numpy_and_the_standard_library():
    code = """if True:
        import sys, numpy
        before = set(sys.modules)
        import cymeans
        loaded = {name.split(".")[0] for name in set(sys.modules) - before}
        print(*loaded - sys.stdlib_module_names - {"numpy"})
    """
    assert [name for name in run_python(code).stdout.split() if "cython" not in name] == ["cymeans"]
