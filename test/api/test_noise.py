"""Random ops draw new noise in each run and each iteration, and a seed repeats the sequence."""

import numpy as np
import pytest
from models import save

import minnow

X = {"x": np.zeros(64, np.float32)}
LOOP = """(float[64] x) => (float[6,64] y) {
    y = Loop(count, yes) <body = body (int64 i, bool c) => (bool d, float[64] z) {
        d = Identity(c)
        z = RandomNormalLike(x) }> }"""


def noisy(attributes=""):
    return save(f"(float[64] x) => (float[64] y) {{ a = RandomUniformLike {attributes} (x) y = Add(a, x) }}")


def draws(model, count=3, **options):
    session = minnow.Session(model, **options)
    return np.stack([session.run(X)["y"] for _ in range(count)])


def are_distinct(rows):
    return len(np.unique(rows, axis=0)) == len(rows)


def test_each_run_and_each_session_has_noise_of_its_own():
    assert are_distinct(np.concatenate([draws(noisy()), draws(noisy())]))


def test_each_iteration_of_a_loop_has_noise_of_its_own():
    assert are_distinct(draws(save(LOOP, count=np.int64(6), yes=True)).reshape(18, 64))


def test_equal_subgraphs_have_noise_of_their_own():
    arms = ", ".join(f"{arm}_branch = g () => (float[64] z) {{ z = RandomNormalLike(x) }}" for arm in ("then", "else"))
    text = f"""(float[64] x) => (y) {{ s = ReduceSum(x) c = Equal(s, s)
        a = If(c) <{arms}> b = If(c) <{arms}> y = Concat <axis = 0> (a, b) }}"""
    assert are_distinct(draws(save(text)).reshape(6, 64))


def test_a_seed_gives_one_sequence_on_every_backend(backend):
    expected = draws(noisy(), seed=7)
    assert are_distinct(np.concatenate([expected, draws(noisy(), seed=8)]))
    np.testing.assert_array_equal(draws(noisy(), seed=7, backend=backend, strict=True), expected)


def test_an_ops_own_seed_gives_one_sequence_in_all_sessions():
    first = draws(noisy("<seed = 3.0>"))
    assert are_distinct(first)
    np.testing.assert_array_equal(draws(noisy("<seed = 3.0>")), first)


@pytest.mark.parametrize(("options", "repeats"), [({"seed": 0}, True), ({}, False)])
def test_resetting_the_state_starts_only_seeded_noise_again(options, repeats):
    session = minnow.Session(noisy(), **options)
    first = session.run(X)["y"]
    session.reset_state()
    assert np.array_equal(session.run(X)["y"], first) == repeats


def test_the_command_line_takes_a_seed(cli):
    np.save("x.npy", X["x"])
    cli("run", noisy(), "--input", "x.npy", "--seed", 2**63 + 1)
    np.testing.assert_array_equal(np.load("output_0.npy"), draws(noisy(), 1, seed=2**63 + 1)[0])


def test_check_seeds_both_sides_alike(cli, backend):
    model = save(LOOP, count=np.int64(6), yes=True)
    cli("check", model, "--backend", backend)
    assert minnow.check(model, backend=backend)
