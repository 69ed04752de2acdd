"""Pin `opSupportLimits()` to all that the specification allows.

WPT takes its expectations from these limits and skips what they omit, so nothing else would notice a retreat.
"""

import re

import pytest

from webnn_py.ops.declare import snake_case

ANY = "float32 float16 int32 uint32 int64 uint64 int8 uint8"
TYPES = {
    "any": ANY,
    "float": "float32 float16",
    "signed": "float32 float16 int32 int64 int8",
    "summable": "float32 float16 int32 uint32 int64 uint64",
    "index": "int32 uint32 int64",
    "position": "int32 int64",
    "image": "float32 float16 int8 uint8",
    "bool": "uint8",
    "size": "uint32",
    "bound": "float32 int32 uint32 int64",
    "integer": "int32 uint32 int64 uint64 int8 uint8",
    # The 4-bit types are additions.
    "quantized": "int32 uint32 int8 uint8 int4 uint4",
    "storable": f"{ANY} int4 uint4",
}

# operators: operands = types ranks; ...     Ranks are 0-8 unless given.
# gather's output may be a scalar, as WPT has it; the specification's table starts at rank 1.
TABLE = """
argMin argMax: input = any 1-8; output = position;
batchNormalization: input output = float 1-8; mean variance scale bias = float 1;
cast clamp expand identity pad reduceMax reduceMin reverse slice tile transpose: input output = any;
reshape: input output = storable;
concat: inputs output = any 1-8;
conv2d convTranspose2d: input filter output = float 4; bias = float 1;
cumulativeSum: input output = summable 1-8;
add sub mul div max min pow: a b output = any;
equal notEqual greater greaterOrEqual lesser lesserOrEqual: a b = any; output = bool;
logicalNot: a output = bool;
logicalAnd logicalOr logicalXor: a b output = bool;
isNaN isInfinite: a = any; output = bool;
abs neg sign relu: input output = signed;
ceil cos erf exp floor log reciprocal roundEven sin sqrt tan: input output = float;
elu gelu hardSigmoid hardSwish leakyRelu linear sigmoid softplus softsign tanh: input output = float;
dequantizeLinear: input zeroPoint = quantized; scale output = float;
quantizeLinear: input scale = float; zeroPoint output = quantized;
gather: input = any 1-8; indices = index; output = any;
gatherElements: input output = any 1-8; indices = index 1-8;
gatherND: input = any 1-8; indices = index 1-8; output = any;
gemm: a b output = float 2; c = float 0-2;
gru: input weight recurrentWeight initialHiddenState output0 = float 3; bias recurrentBias = float 2;
  output1 = float 4;
gruCell: input weight recurrentWeight hiddenState output = float 2; bias recurrentBias = float 1;
instanceNormalization: input output = float 4; scale bias = float 1;
layerNormalization: input scale bias output = float;
lstm: input weight recurrentWeight initialHiddenState initialCellState output0 output1 = float 3;
  bias recurrentBias peepholeWeight = float 2; output2 = float 4;
lstmCell: input weight recurrentWeight hiddenState cellState output0 output1 = float 2;
  bias recurrentBias peepholeWeight = float 1;
matmul: a b output = float 2-8;
averagePool2d l2Pool2d: input output = float 4;
maxPool2d: input output = any 4;
prelu: input slope output = signed;
reduceL1 reduceProduct reduceSum reduceSumSquare: input output = summable;
reduceL2 reduceLogSum reduceLogSumExp reduceMean: input output = float;
resample2d: input output = image 4;
scatterElements: input updates output = any 1-8; indices = index 1-8;
scatterND: input output = any 1-8; indices = index 1-8; updates = any;
softmax: input output = float 1-8;
split: input outputs = any 1-8;
triangular: input output = any 2-8;
where: condition = bool; trueValue falseValue output = any;
"""
# The proposal for dynamic shapes has no such table, so these are our own choices.
PROPOSED = """
shape: input = storable 1-8; output = size 1;
range: start limit delta = bound 0-1; output = bound 1;
modulusFloor modulusTruncate: a b output = integer;
squeeze unsqueeze: input output = storable;
reshapeTo2d: input = storable; output = storable 2;
reshapeDynamic: input output = storable; newShape = index 1;
expandDynamic: input output = any; newShape = index 1;
sliceDynamic: input output = any 1-8; starts sizes = index 1;
padDynamic: input output = any 1-8; beginningPadding endingPadding = index 1;
splitDynamic: input outputs = any 1-8; splits = index 1;
resample2dDynamic: input output = image 4; sizes = index 1;
tileDynamic: input output = any 1-8; repetitions = index 1;
"""


def tensor_limits(types, ranks=""):
    ends = (ranks or "0-8").split("-")
    return sorted(TYPES[types].split()), {"min": int(ends[0]), "max": int(ends[-1])}


SPECIFIED = {
    operator: {
        operand: tensor_limits(types, ranks)
        for operands, types, ranks in re.findall(r"([\w ]+) = (\w+) ?([\d-]*);", row)
        for operand in operands.split()
    }
    for operators, row in re.findall(r"^(\w[\w ]*):(.*(?:\n  .*)?)", TABLE + PROPOSED, re.MULTILINE)
    for operator in operators.split()
}


def check(limits, spell):
    def plain(tensor):
        return sorted(tensor[spell("dataTypes")]), tensor[spell("rankRange")]

    assert limits.pop(spell("preferredInputLayout")) == "nchw"
    # WPT's tests of large tensors hold only for a limit of this form.
    assert limits.pop(spell("maxTensorByteLength")) in (2**28 - 1, 2**29 - 1, 2**30 - 1, 2**31 - 1)
    for edge in ("input", "constant", "output"):
        assert plain(limits.pop(edge)) == tensor_limits("storable")
    assert len(limits) == len(SPECIFIED) == 95 + 14
    for operator, operands in SPECIFIED.items():
        advertised = {operand: plain(tensor) for operand, tensor in limits[spell(operator)].items()}
        assert advertised == {spell(operand): tensor for operand, tensor in operands.items()}, operator


@pytest.mark.parametrize("name", ["numpy", "wasm", "wgsl", "wgsl_at_default_limits"])
def test_python_advertises_the_whole_table(request, name):
    check(request.getfixturevalue(name).op_support_limits(), snake_case)


def test_a_page_advertises_the_whole_table(shared_page):
    limits = "async (deviceType) => (await navigator.ml.createContext({ deviceType })).opSupportLimits()"
    check(shared_page.evaluate(limits, "gpu"), str)
