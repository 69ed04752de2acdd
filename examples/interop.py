"""Draw ripples with a WGSL pass, light them with a WebNN graph, colour them with another pass, and save that.

All three work in the same GPU buffers. Only the finished picture comes back to the CPU.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import wgpu
from PIL import Image

import webnn_py as webnn

SIDE = 512
SHAPE = (1, 1, SIDE, SIDE)
SHADER = Path(__file__).with_suffix(".wgsl")


def build_lighting(context: webnn.MLContext) -> webnn.MLGraph:
    """Make `light` bright where `heights` rises towards the bottom right."""
    builder = webnn.MLGraphBuilder(context)
    heights = builder.input("heights", data_type="float32", shape=SHAPE)
    padded = builder.pad(heights, [0, 0, 1, 1], [0, 0, 1, 1], mode="edge")
    slope = builder.conv2d(padded, builder.constant(np.array([[[[-2, -1, 0], [-1, 0, 1], [0, 1, 2]]]], np.float32)))
    light = builder.linear(builder.sigmoid(builder.linear(slope, alpha=3)), alpha=255)
    return builder.build({"light": builder.cast(light, "uint8")})


def run_pass(device: Any, entry_point: str, resources: dict[int, Any]) -> None:
    """Submit one of the shader's entry points, with an invocation for each pixel."""
    module = device.create_shader_module(code=SHADER.read_text())
    stage = {"module": module, "entry_point": entry_point, "constants": {"side": SIDE}}
    pipeline = device.create_compute_pipeline(layout="auto", compute=stage)
    entries = [{"binding": binding, "resource": resource} for binding, resource in resources.items()]
    encoder = device.create_command_encoder()
    commands = encoder.begin_compute_pass()
    commands.set_pipeline(pipeline)
    commands.set_bind_group(0, device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries))
    commands.dispatch_workgroups(SIDE // 8, SIDE // 8)
    commands.end()
    device.queue.submit([encoder.finish()])


def draw(device: Any) -> Image.Image:
    context = webnn.ml.create_context(device)
    graph = build_lighting(context)
    heights = context.create_exportable_tensor(device, data_type="float32", shape=SHAPE)
    light = context.create_exportable_tensor(device, data_type="uint8", shape=SHAPE)
    size, usage = (SIDE, SIDE, 1), wgpu.TextureUsage.STORAGE_BINDING | wgpu.TextureUsage.COPY_SRC
    picture = device.create_texture(size=size, format="rgba8unorm", usage=usage)

    with context.export_to_gpu(heights) as buffer:
        run_pass(device, "ripple", {0: {"buffer": buffer}})
    context.dispatch(graph, {"heights": heights}, {"light": light})
    with context.export_to_gpu(light) as buffer:
        run_pass(device, "paint", {1: {"buffer": buffer}, 2: picture.create_view()})

    pixels = device.queue.read_texture({"texture": picture}, {"bytes_per_row": 4 * SIDE}, size)
    return Image.frombytes("RGBA", (SIDE, SIDE), bytes(pixels)).convert("RGB")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path, help="the file to write, such as ripples.png")
    path = parser.parse_args(arguments).picture
    try:
        device = wgpu.gpu.request_adapter_sync().request_device_sync()
    except RuntimeError as error:
        sys.exit(f"error: this example needs a WebGPU adapter: {error}")
    picture = draw(device)
    try:
        picture.save(path)
    except (OSError, ValueError) as error:
        sys.exit(f"error: cannot save {path}: {error}")
    print(f"Saved {path}")


if __name__ == "__main__":
    main()
