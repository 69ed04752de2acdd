"""The places where web-platform-tests overrules the specification that only JavaScript can reach."""

import pytest

SET_UP = """async () => {
  self.context = await navigator.ml.createContext({ deviceType: "gpu" });
  self.pair = (dataType, more) => ({ dataType, shape: [2], ...more });
}"""


@pytest.fixture(scope="module")
def outcome(shared_page):
    """Evaluate statements with a new `builder`. Give their value, or the error as text."""
    shared_page.evaluate(SET_UP)
    return lambda code: shared_page.evaluate(
        f"(async () => {{ const builder = new MLGraphBuilder(context); {code} }})().catch(String)"
    )


@pytest.mark.parametrize(
    "call",
    ["gelu(x, { label })", "softmax(x, 9, { label })", "reshape(x, [3], { label })", "pad(x, [], [], { label })"],
)
def test_a_refusal_has_the_label_verbatim_with_controls_escaped(outcome, call):
    message = outcome(rf"const x = builder.input('x', pair('int32')), label = 'a_b.*\n\u202E'; builder.{call}")
    assert message.startswith("TypeError")
    assert r"[a_b.*\u000A\u202E]" in message


def test_device_type_is_validated_and_npu_yields_a_context(outcome):
    assert outcome("await navigator.ml.createContext({ deviceType: 'tpu' })").startswith("TypeError")
    assert outcome("return await navigator.ml.createContext({ deviceType: 'npu' }) instanceof MLContext") is True


@pytest.mark.parametrize("use", ["readTensor(tensor)", "writeTensor(tensor, new Int8Array(2))"])
def test_a_destroyed_tensor_is_an_invalid_state(outcome, use):
    create = "const tensor = await context.createTensor(pair('int8', { readable: true, writable: true }));"
    assert outcome(f"{create} tensor.destroy(); await context.{use}").startswith("InvalidStateError")


def test_reading_into_a_larger_buffer_leaves_its_tail(outcome):
    assert outcome("""
        const bytes = new Uint8Array(5).fill(9);
        await context.readTensor(await context.createTensor(pair('uint8', { readable: true })), bytes);
        return [...bytes];
    """) == [0, 0, 9, 9, 9]


@pytest.mark.parametrize("shape", [[2, 0], [2**31], [2**16, 2**16], [1] * 9])
def test_create_tensor_checks_dimensions(outcome, shape):
    assert outcome(f"await context.createTensor({{ dataType: 'uint8', shape: {shape} }})").startswith("TypeError")


@pytest.mark.parametrize(
    ("data_type", "view", "accepted"),
    [
        ("float32", "Float32Array(2)", True),
        ("float32", "Uint8Array(8)", True),
        ("float32", "ArrayBuffer(8)", True),
        ("float16", "Uint16Array(2)", True),
        ("float16", "Float16Array(2)", True),
        ("float32", "Int32Array(2)", False),
        ("float32", "Uint16Array(4)", False),
        ("uint8", "Int8Array(2)", False),
    ],
)
def test_constant_checks_the_type_of_its_view(outcome, data_type, view, accepted):
    result = outcome(f"return builder.constant(pair('{data_type}'), new {view}).dataType")
    assert result.startswith(data_type if accepted else "TypeError")


@pytest.mark.parametrize("data_type", ["int64", "uint64", "int32", "float32"])
def test_a_bigint_bound_needs_a_64_bit_type(outcome, data_type):
    result = outcome(f"return builder.clamp(builder.input('x', pair('{data_type}')), {{ minValue: 1n }}).dataType")
    assert result.startswith(data_type if "64" in data_type else "TypeError")


def test_a_graph_names_its_device(outcome):
    build = "await builder.build({ y: builder.relu(builder.input('x', pair('float32'))) })"
    assert outcome(f"return ({build}).devices") == ["gpu"]
