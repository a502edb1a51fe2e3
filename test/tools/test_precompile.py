"""Models for a library with no shader compiler. The MNN program runs them, on a build of it that lacks glslang."""

import pytest
from conftest import BUILD
from models import classifier, save, seeded

import minnow

LEAN = {"LD_PRELOAD": str(BUILD / "libminnow_no_glslang.so")}
NO_DRIVERS = {"VK_ICD_FILENAMES": "none", "VK_DRIVER_FILES": "none"}


def test_without_programs_the_backend_is_skipped_visibly(built):
    minnow.convert(classifier(), "m.minnow")
    result = built("from_mnn", "m.minnow", 7, env=LEAN)
    assert result.stdout.endswith("on 0\n")
    assert "`minnow precompile` adds them" in result.stderr


@pytest.mark.parametrize("profiles", ["baseline", "baseline,mobile,desktop"])
def test_programs_that_were_made_with_no_gpu_serve_one(cli, built, profiles):
    flags = ["--profile", profiles, "--compute", "y", "--compute", "b"]
    assert "programs" in cli("precompile", classifier(), "-o", "m.minnow", *flags, env=NO_DRIVERS).stdout
    result = built("from_mnn", "m.minnow", 7, env=LEAN)
    assert (result.stdout, result.stderr) == (built("from_mnn", "m.minnow", 7).stdout, "")
    assert result.stdout.endswith("on 7\n")


def test_a_miss_falls_back_visibly(cli, built):
    text = """(float[1,3,8,8] x) => (float[1,6] y) { a = Conv(x, w) b = Relu(a) c = Exp(b)
        d = GlobalAveragePool(c) y = Flatten(d) }"""
    cli("precompile", save(text, w=seeded(6, 3, 1, 1)), "-o", "m.minnow")
    result = built("from_mnn", "m.minnow", 7, env=LEAN)
    assert result.stdout == built("from_mnn", "m.minnow", 7).stdout
    assert "was not precompiled for this session" in result.stderr
    assert "on the CPU" in result.stderr


def test_an_unknown_profile_is_named(cli):
    assert (
        "baseline, mobile" in cli("precompile", classifier(), "-o", "m.minnow", "--profile", "watch", status=2).stderr
    )
