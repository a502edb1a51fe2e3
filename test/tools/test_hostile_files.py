"""Models that ask for too much, or reach for what is not theirs, and writes that fail."""

import json
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
import tflite_files
from conftest import BUILD
from models import classifier, parse, save, seeded

import minnow

NESTED = "(bool c, float[1] x) => (float[1] y) { %s }"
PADDED = "(float[m,n] x) => (y) { a = Pad(x, pads) b = Softmax(a) y = Softmax <axis = 0> (b) }"
POOLED = '(float[1,1,2,2] x) => (y) { y = MaxPool <kernel_shape = [999999, 999999], auto_pad = "SAME_UPPER"> (x) }'
LOOP = """(float[1] x) => (y) { last, y = Loop (trips, yes, x) <body = b (int64 i, bool c, float[1] a) =>
    (bool d, float[1] e, f) { d = Equal(a, a) e = Neg(a) f = Expand(a, shape) }> }"""


def limited(limit, most, *arguments, ignored=()):
    def restrict():
        resource.setrlimit(limit, (most, most))
        for number in ignored:
            signal.signal(number, signal.SIG_IGN)

    return subprocess.run(
        [BUILD / "minnow", *arguments], capture_output=True, text=True, preexec_fn=restrict, timeout=60
    )


def nested(depth):
    body = "y0 = Neg(x)"
    for i in range(depth):
        body = (
            f"y{i + 1} = If (c) <then_branch = t () => (y{i}) {{ {body} }}, else_branch = e () => (z) {{ z = Abs(x) }}>"
        )
    return save(NESTED % f"{body} y = Identity(y{depth})")


def functions_that_double(levels):
    header = '<domain: "local", opset_import: ["" : 21, "local" : 1]>'
    calls = "".join(f"{header} f{i + 1} (a) => (c) {{ b = local.f{i}(a) c = local.f{i}(b) }}" for i in range(levels))
    return save(f"(float[1] x) => (y) {{ y = local.f{levels}(x) }} {header} f0 (a) => (b) {{ b = Neg(a) }} {calls}")


def subgraphs_that_double():
    graphs = [tflite_files.Graph()]
    graphs += [tflite_files.Graph(graphs[0].model) for _ in range(40)]
    for graph in graphs:
        x = graph.input(np.float32([1]))
        for _ in range(2 if graph.index < 40 else 0):
            both = tflite_files.options("If", thenSubgraphIndex=graph.index + 1, elseSubgraphIndex=graph.index + 1)
            x = graph.op("IF", [graph.constant(True), x], both)
        graph.give(x)
    return graphs[0].save()


def expanded(*shape, outputs="y"):
    text = f"(float[1] x) => ({outputs}) {{ a = Expand(x, shape) b = Exp(a) y = Add(a, b) }}"
    return save(text, shape=np.int64(shape))


def huge_state():
    graph = tflite_files.Graph()
    return graph.give(graph.op("ADD", [graph.input(seeded(1, 2)), graph.tensor((2**30, 2), isVariable=True)])).save()


def one_buffer_many_times():
    graph = tflite_files.Graph()
    y, weights = graph.input(seeded(1)), graph.constant(seeded(10_000))
    for _ in range(100):
        y = graph.op("ADD", [y, graph.tensor((10_000,), buffer=graph.table.tensors[weights].buffer)])
    return graph.give(y).save()


def one_constant_in_many_calls():
    header = '<domain: "local", opset_import: ["" : 21]>'
    body = f"w = Constant <value = float[10000] {{ {', '.join(['1'] * 10_000)} }}> () b = Add(a, w)"
    calls = " ".join(f"y{i + 1} = local.f(y{i})" for i in range(100))
    return save(f"(float[1] y0) => (y100) {{ {calls} }} {header} f (a) => (b) {{ {body} }}")


def empty_initializers():
    Path("m.onnx").write_bytes(b"\x3a\x80\x80\x80\x20" + b"\x2a\x00" * 2**25)  # A graph of 64 MiB.
    return "m.onnx"


def sized_by_data():
    text = "(float[1] x) => (y) { a = Mul(x, x) b = Add(a, large) n = Cast <to = 7> (b) y = Expand(x, n) }"
    return save(text, large=np.float32(2e9))


@pytest.mark.parametrize(
    ("limit", "model"),
    [
        ("rank", lambda: expanded(*[1] * 9)),
        ("elements", lambda: expanded(2**20, 2**19)),
        ("nodes", lambda: functions_that_double(50)),
        ("nodes", subgraphs_that_double),
        ("nesting", lambda: functions_that_double(70)),
        ("trips", lambda: save(LOOP, trips=np.int64(2**60), yes=True, shape=np.int64([1]))),
        ("memory", lambda: expanded(2**30)),
        ("memory", lambda: expanded(2**28 + 2**24, outputs="a, b, y")),
        ("memory", sized_by_data),
        ("memory", huge_state),
        ("memory", empty_initializers),
        ("elements", lambda: expanded(0, 2**20, 2**19)),
        ("elements", lambda: save(POOLED)),
        ("elements", lambda: save(PADDED, pads=np.int64([0, 0, 2**31, 2**31]))),
        ("elements", lambda: save(PADDED, pads=np.int64([0, 0, -(2**31), 2**31]))),
    ],
)
def test_a_model_past_a_limit_is_refused_within_4_gb(limit, model):
    result = limited(resource.RLIMIT_AS, 4 << 30, "run", model(), "--threads", "1")
    assert (result.returncode, f'the limit "{limit}"' in result.stderr) == (1, True), result.stderr


@pytest.mark.parametrize(
    ("limit", "enough", "model"),
    [
        ("rank", 4, classifier),
        ("elements", 6 * 64, classifier),
        ("nodes", 21, lambda: nested(10)),
        ("nesting", 10, lambda: nested(10)),
        ("trips", 7, lambda: save(LOOP, trips=np.int64(7), yes=True, shape=np.int64([1]))),
        ("memory", 12004, lambda: expanded(1000)),
    ],
)
def test_each_limit_is_adjustable(cli, limit, enough, model):
    minnow.convert(model(), "m.minnow")
    # The reference kernels allocate each tensor, and no working memory that would depend on the processor.
    command = ["run", "m.minnow", "--isa", "reference", "--limit"]
    cli(*command, f"{limit}={enough}")
    assert f'the limit "{limit}" is {enough - 1}' in cli(*command, f"{limit}={enough - 1}", status=1).stderr


@pytest.mark.parametrize("model", [one_buffer_many_times, one_constant_in_many_calls])
def test_weights_far_beyond_their_file_count_as_memory(cli, model):
    cli("run", model())
    assert 'the limit "memory"' in cli("run", model(), "--limit", "memory=1000000", status=1).stderr


def test_a_session_goes_on_after_a_size_past_the_limit(backend):
    model = save("(float[n] x) => (y) { a = Unsqueeze(x, axes) y = Mul(a, x) }", axes=np.int64([1]))
    session = minnow.Interpreter(model, limits={"memory": 1e6}).create_session(backend=backend)
    with pytest.raises(minnow.Error, match='the limit "memory"'):
        session.run({"x": seeded(1000)})
    assert session.run({"x": [1, 2]})["y"].tolist() == [[1, 2], [2, 4]]


def test_a_chain_of_folds_cannot_fill_the_memory():
    steps = " ".join(f"a{i + 1} = Concat <axis = 0> (a{i}, a{i})" for i in range(40))
    result = limited(resource.RLIMIT_AS, 1 << 30, "run", save(f"() => (a40) {{ {steps} }}", a0=seeded(1)))
    assert "the limit" in result.stderr


def run_on_a_small_stack(model, x):
    np.save("x.npy", x)
    result = limited(resource.RLIMIT_STACK, 1 << 18, "run", model, "--input", "x.npy")
    assert result.returncode == 0, result.stderr
    return np.load("output_0.npy")


def test_concats_nest_deeper_than_the_stack():
    steps = " ".join(f"a{i + 1} = Add(a{i}, x) c{i + 1} = Concat <axis = 0> (c{i}, a{i + 1})" for i in range(5000))
    model = save(f"(float[1] x) => (c5000) {{ a0 = Abs(x) c0 = Floor(x) {steps} }}")
    np.testing.assert_array_equal(run_on_a_small_stack(model, np.float32([1])), np.arange(5001) + 1)


def test_a_rounding_is_traced_through_views_that_branch_and_meet():
    steps = " ".join(f"b{i} = Concat <axis = 0> (a{i}, a{i}) a{i + 1} = Slice(b{i}, one, three)" for i in range(301))
    text = f"""(float[2] x) => (y) {{ q = QuantizeLinear(x, scale) a0 = DequantizeLinear(q, scale) {steps}
        r = QuantizeLinear(a301, scale) y = DequantizeLinear(r, scale) }}"""
    model = save(text, scale=np.float32(0.5), one=np.int64([1]), three=np.int64([3]))
    np.testing.assert_array_equal(run_on_a_small_stack(model, np.float32([1.1, 2.4])), [2.5, 1])


def test_sizes_whose_names_look_like_expressions_stay_apart():
    text = "(float[a] x, float[b] y, float[c] z) => (s) { j = Concat <axis = 0> (x, y) s = Add(j, z) }"
    model = parse(text)
    model.graph.input[2].type.tensor_type.shape.dim[0].dim_param = "a+b"
    onnx.save(model, "m.onnx")
    session = minnow.Session("m.onnx")
    assert session.inputs[2].shape == ("a+b",)
    assert session.run({"x": [1, 2], "y": [3], "z": [10]})["s"].tolist() == [11, 12, 13]


def with_external_data(path):
    Path(path).parent.mkdir(parents=True)
    model = parse("(float[2] x) => (y) { y = Add(x, w) }", w=np.float32([1, 2]))
    onnx.save(model, path, save_as_external_data=True, location="m.data", size_threshold=0)


def test_external_data_follows_a_hubs_links_and_no_others(cli):
    with_external_data("hub/blobs/m.onnx")
    snapshot = Path("hub/snapshots/main")
    snapshot.mkdir(parents=True)
    for name in ("m.onnx", "m.data"):
        Path("hub/blobs", name).rename(f"hub/blobs/hash of {name}")
        (snapshot / name).symlink_to(f"../../blobs/hash of {name}")
    assert minnow.Session(snapshot / "m.onnx").run({"x": [0, 0]})["y"].tolist() == [1, 2]
    Path("linked.onnx").symlink_to(snapshot / "m.onnx")
    assert minnow.Session("linked.onnx").run({"x": [0, 0]})["y"].tolist() == [1, 2]

    Path("secret").write_bytes(bytes(8))
    (snapshot / "m.data").unlink()
    (snapshot / "m.data").symlink_to("../../../secret")
    assert "not in the model's folder" in cli("run", snapshot / "m.onnx", status=1).stderr


def test_external_data_is_found_beside_a_linked_models_target():
    with_external_data("store/m.onnx")
    Path("linked.onnx").symlink_to("store/m.onnx")
    assert minnow.Session("linked.onnx").run({"x": [0, 0]})["y"].tolist() == [1, 2]


@pytest.mark.parametrize("command", ["convert", "quantize --mode fp16"])
def test_an_output_does_not_replace_external_data(cli, command):
    with_external_data("a/m.onnx")
    assert "replace the model's weights" in cli(*command.split(), "a/m.onnx", "-o", "a/m.data", status=1).stderr
    assert Path("a/m.data").stat().st_size == 8


def test_names_stay_text(cli, backend):
    name = '*/ "}\n#error ../../x\x1b[2J\u009b{0}%n\\'
    model = parse("(float[n] x) => (y) { y = Exp(x) }")
    node = model.graph.node[0]
    node.name = node.output[0] = model.graph.output[0].name = name
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "n" + name
    onnx.save(model, "m.onnx")
    flags = ["m.onnx", "--backend", backend, "--strict"]
    printed = "".join(cli(command, *flags).stdout for command in ("run", "inspect", "check", "profile"))
    assert "\\u001b[2J\\u009b" in printed and not {"\x1b", "\x9b"} & set(printed)
    assert sorted(path.name for path in Path().iterdir()) == ["m.onnx", "output_0.npy"]
    assert json.loads(cli("inspect", *flags, "--json").stdout)["outputs"][0]["name"] == name


def test_python_takes_names_that_are_not_utf8():
    model = parse("(float[QQQ] QQQx) => (QQQy) { QQQy = Exp(QQQx) }")
    Path("m.onnx").write_bytes(model.SerializeToString().replace(b"QQQ", b"Q\xffQ"))
    session = minnow.Session("m.onnx")
    assert session.inputs[0].shape == ("Q\ufffdQ",)
    assert session.run({"Q\ufffdQx": [0]})["Q\ufffdQy"] == 1
    assert session.kernels


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_failed_write_leaves_the_old_model(is_killed):
    Path("m.minnow").write_text("old")
    model = save("(float[9000] x) => (y) { y = Add(x, w) }", w=seeded(9000))
    ignored = [] if is_killed else [signal.SIGXFSZ]
    result = limited(resource.RLIMIT_FSIZE, 9000, "convert", model, "-o", "m.minnow", ignored=ignored)
    assert Path("m.minnow").read_text() == "old"
    assert result.returncode == (-signal.SIGXFSZ if is_killed else 1)
    assert is_killed or ("File too large" in result.stderr and not list(Path().glob("*.part")))


def test_a_failed_write_leaves_the_old_cache(cli):
    flags = ["--backend", "vulkan", "--cache", "c.cache"]
    cli("run", save("(float[8] x) => (y) { y = Exp(x) }"), *flags)
    old = Path("c.cache").read_bytes()
    model = save("(float[8] x) => (y) { y = Sin(x) }")
    result = limited(resource.RLIMIT_FSIZE, len(old), "run", model, *flags, ignored=[signal.SIGXFSZ])
    assert "File too large" in result.stderr
    assert Path("c.cache").read_bytes() == old


def test_a_huge_stride_is_refused_and_an_empty_sum_costs_nothing():
    text = "(float[1,1,1,1] x) => (y) { y = ConvTranspose <strides = [9999999, 9999999]> (x, w) }"
    assert "span more than" in limited(resource.RLIMIT_AS, 4 << 30, "run", save(text, w=seeded(1, 1, 1, 1))).stderr
    for axis in [2], [1, 2]:
        model = save("(float[1,0,2000000000] x) => (y) { y = ReduceSum(x, axis) }", axis=np.int64(axis))
        assert limited(resource.RLIMIT_AS, 4 << 30, "run", model, "--isa", "reference").returncode == 0


GRAMS = 'y = TfIdfVectorizer <mode = "TF", min_gram_length = 1, max_gram_length = 2, ngram_indexes = [0], %s> (x)'
MAPPED = "= SequenceMap <body = b (int64[2] p, int64[2] q) => (int64[2] r) { r = Add(p, q) }>"


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        (GRAMS % f"max_skip_count = {2**63 - 1}, ngram_counts = [0, 0], pool_int64s = [1, 2]", 'the limit "nodes"'),
        (GRAMS % "max_skip_count = 0, ngram_counts: ints = [], pool_int64s = [1]", "it has no input"),
        (f"s = SequenceConstruct(x, x) t = SequenceConstruct(x) y {MAPPED} (s, t)", "differ in length"),
        (f"s = SequenceConstruct(x) y, z {MAPPED} (s, s)", "too few outputs"),
    ],
)
def test_a_node_whose_parts_do_not_fit_is_named(nodes, message):
    with pytest.raises(minnow.Error, match=message):
        minnow.Interpreter(save(f"(int64[2] x) => (y) {{ {nodes} }}"), limits={"nodes": 1000})


def test_boxes_and_scores_of_different_lengths_are_refused():
    model = save("(float[1,n,4] b, float[1,1,m] s) => (y) { y = NonMaxSuppression(b, s, most) }", most=np.int64([9]))
    with pytest.raises(minnow.Error, match="it takes boxes"):
        minnow.Session(model).run({"b": seeded(1, 2, 4), "s": seeded(1, 1, 50)})


def test_python_sets_the_limits_of_every_call():
    with pytest.raises(minnow.Error, match='the limit "nodes"'):
        minnow.check(classifier(), limits={"nodes": 1})
    with pytest.raises(minnow.Error, match='the limit "nodes"'):
        minnow.quantize(classifier(), "q.minnow", "w8", limits={"nodes": 1})


def test_a_cut_off_onnx_file_is_named(cli):
    whole = Path(classifier()).read_bytes()
    Path("cut.onnx").write_bytes(whole[: len(whole) // 2])
    assert "cut off" in cli("run", "cut.onnx", status=1).stderr
