"""A network whose weights WGSL repacks, and whose sums are of small integers, so that every backend is exact."""

import json
import re

import numpy as np

import webnn_py as webnn

_random = np.random.default_rng(0)
X, FIRST, SECOND = (_random.integers(-2, 3, shape).astype(np.float32) for shape in [(96, 64), (128, 64), (128, 32)])
Y = (np.maximum(X @ FIRST.T, 0) @ SECOND).ravel().tolist()
FEED = X.ravel().tolist()


def network(builder, scale=1):
    x = builder.input("x", data_type="float32", shape=X.shape)
    builder.input("spare", data_type="int32", shape=[1])
    hidden = builder.relu(builder.gemm(x, builder.constant(FIRST), b_transpose=True))
    return {"y": builder.matmul(hidden, builder.constant(SECOND * scale))}


def new_builder():
    return webnn.MLGraphBuilder(webnn.ml.create_context(device_type="cpu"))


def export_network(folder, scale=1):
    builder = new_builder()
    builder.export(network(builder, scale), folder)


def manifest_of(folder):
    return json.loads(re.search(r"^const MANIFEST = (.*?^});", (folder / "index.mjs").read_text(), re.M | re.S)[1])
