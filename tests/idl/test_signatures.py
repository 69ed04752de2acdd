"""Hold the Python API's names, argument order, types and defaults to the IDL in @webref/idl."""

import inspect
import json
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, Literal, get_args, get_type_hints

import pytest

import webnn_py as webnn
from harness.fixtures import CHECKOUT
from webnn_py.ir.node import Node
from webnn_py.ops import StandardOps
from webnn_py.ops.arguments import DataTypeLike
from webnn_py.ops.declare import declarations, snake_case

REQUIRED = inspect.Parameter.empty
PARSE = """
const text = require("node:fs").readFileSync("node_modules/@webref/idl/webnn.idl", "utf8");
console.log(JSON.stringify(require("webidl2").parse(text)));
"""


def read_idl():
    node = ["node", "--input-type=commonjs", "--eval", PARSE]
    members, parents, enums = defaultdict(list), {}, {}
    for definition in json.loads(subprocess.check_output(node, cwd=CHECKOUT / "js_shim")):
        if definition["type"] == "enum":
            enums[definition["name"]] = [value["value"] for value in definition["values"]]
        elif definition["type"] in ("interface", "dictionary"):
            members[definition["name"]] += definition["members"]
            if definition["type"] == "dictionary":
                parents[definition["name"]] = definition["inheritance"]
    return dict(members), parents, enums


MEMBERS, DICTIONARIES, ENUMS = read_idl()
ENUMS["MLOperandDataType"] += ["int4", "uint4"]
OPERATORS = {
    member["name"]: member
    for member in MEMBERS["MLGraphBuilder"]
    if member.get("name") not in (None, "input", "constant", "build")
}
SIMPLE_TYPES = {
    "MLOperand": Node,  # The decorator unwraps and wraps them.
    "MLNumber": Annotated[float, "MLNumber"],
    "MLOperandDataType": DataTypeLike,
    "USVString": str,
    "boolean": bool,
    "double": float,
    "float": float,
    "long": Annotated[int, "long"],
    "unsigned long": int,
}


def python_type(idl_type):
    inner = idl_type["idlType"]
    if idl_type["union"]:
        return python_type(inner[0]) | python_type(inner[1])
    if idl_type["generic"]:
        return Sequence[python_type(inner[0])]
    return SIMPLE_TYPES.get(inner) or Literal[tuple(ENUMS[inner])]


def python_default(member):
    if member["default"] is None:
        return REQUIRED if member["required"] else None
    value = member["default"]["value"]
    return float(value) if member["default"]["type"] == "number" else value


def dictionary_members(name):
    return MEMBERS[name] + dictionary_members(DICTIONARIES[name]) if name else []


def split_arguments(operation):
    """Arguments stay positional, and the members of a dictionary become keywords."""
    positional, keywords = [], []
    for argument in operation["arguments"]:
        name = argument["idlType"]["idlType"]
        if isinstance(name, str) and name in DICTIONARIES:
            keywords += dictionary_members(name)
        else:
            positional.append(argument)
    return positional, keywords


def parameters_of(method):
    """The names of the positional parameters, and the defaults of the keywords."""
    parameters = list(inspect.signature(method).parameters.values())[1:]
    keywords = {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}
    return [p.name for p in parameters if p.name not in keywords], keywords


def names_of(members):
    return [snake_case(member["name"]) for member in members]


def defaults_of(members):
    return {snake_case(member["name"]): python_default(member) for member in members}


def overloads(interface, name):
    return [member for member in MEMBERS[interface] if member.get("name") == name]


def test_the_operators_are_those_of_the_idl():
    assert {declaration.name for declaration in declarations(StandardOps).values()} == set(OPERATORS)
    assert len(OPERATORS) == 95


def test_the_data_types_are_those_of_the_idl():
    assert Literal[tuple(ENUMS["MLOperandDataType"])] in get_args(DataTypeLike)


@pytest.mark.parametrize("name", OPERATORS)
def test_an_operator_has_the_arguments_defaults_and_types_of_the_idl(name):
    method = getattr(webnn.MLGraphBuilder, snake_case(name))
    positional, keywords = split_arguments(OPERATORS[name])
    assert parameters_of(method) == (names_of(positional), defaults_of(keywords))

    types = {snake_case(member["name"]): python_type(member["idlType"]) for member in positional + keywords}
    types |= {key: types[key] | None for key, default in defaults_of(keywords).items() if default is None}
    types["return"] = list[Node] if OPERATORS[name]["idlType"]["generic"] else Node
    assert get_type_hints(method, include_extras=True) == types


@pytest.mark.parametrize("name", OPERATORS)
def test_an_operator_reports_the_limits_that_the_idl_lists(name):
    (entry,) = overloads("MLOpSupportLimits", name)
    reported = declarations(StandardOps)[snake_case(name)].limits
    assert set(reported) == set(names_of(MEMBERS[entry["idlType"]["idlType"]]))


@pytest.mark.parametrize("interface", ["ML", "MLContext", "MLGraph", "MLGraphBuilder", "MLOperand", "MLTensor"])
def test_every_member_exists_and_a_promise_has_an_async_twin(interface):
    context = webnn.ml.create_context(device_type="cpu")
    builder = webnn.MLGraphBuilder(context)
    operand = builder.relu(builder.input("x", data_type="float32", shape=[1]))
    tensor = context.create_tensor(data_type="float32", shape=[1])
    instances = [webnn.ml, context, builder.build({"y": operand}), builder, operand, tensor]
    (instance,) = (found for found in instances if isinstance(found, getattr(webnn, interface)))
    for member in MEMBERS[interface]:
        if member["type"] == "constructor":
            assert parameters_of(type(instance).__init__) == (names_of(member["arguments"]), {})
            continue
        name = snake_case(member["name"].replace("GPU", "Gpu"))
        assert callable(getattr(instance, name)) == (member["type"] == "operation")
        if member["type"] == "operation" and member["idlType"]["generic"] == "Promise":
            twins = [inspect.signature(getattr(instance, twin)).parameters for twin in (name, f"{name}_async")]
            assert twins[0] == twins[1]


@pytest.mark.parametrize(
    ("interface", "name", "differences"),
    [
        ("ML", "createContext", {"device_type": None}),
        ("MLContext", "createTensor", {}),
        ("MLContext", "createExportableTensor", {}),
        ("MLContext", "createConstantTensor", {"data_type": None, "shape": None}),  # An array has its own.
        ("MLContext", "readTensor", {}),
        ("MLContext", "writeTensor", {}),
        ("MLContext", "dispatch", {}),
        ("MLContext", "exportToGPU", {}),
        ("MLGraphBuilder", "input", {}),
        ("MLGraphBuilder", "build", {}),
    ],
)
def test_another_method_has_the_arguments_and_defaults_of_its_overloads(interface, name, differences):
    forms = [split_arguments(overload) for overload in overloads(interface, name)]
    positional = max((names_of(arguments) for arguments, _ in forms), key=len)
    keywords = defaults_of(member for _, members in forms for member in members)
    method = getattr(getattr(webnn, interface), snake_case(name.replace("GPU", "Gpu")))
    assert parameters_of(method) == (positional, keywords | differences)
