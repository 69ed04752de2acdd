"""Makes the calls of sequences.py through the Python API, as player.js does through navigator.ml."""

import asyncio

import numpy as np
import wgpu

import webnn_py as webnn
from webnn_py.ops.declare import snake_case
from webnn_py.players import adapters


def new_device():
    return wgpu.gpu.request_adapter_sync().request_device_sync()


class Player:
    device = None

    def call(self, name, *arguments):
        try:
            return ["ok", getattr(self, snake_case(name))(*arguments)]
        except (TypeError, webnn.DOMException) as error:
            return [type(error).__name__, str(error)]

    def open(self, gpu, given):
        self.device = self.device or new_device()
        device_type = "gpu" if gpu else "cpu"
        self.context = webnn.ml.create_context(self.device if gpu and given else None, device_type=device_type)
        self.given, self.tensors, self.graphs, self.reads, self.lent = self.device, [], [], [], {}
        return self.context.accelerated

    def create(self, readable, writable, exportable, length):
        descriptor = {"data_type": "int32", "shape": [length], "readable": readable, "writable": writable}
        if exportable:
            self.tensors.append(self.context.create_exportable_tensor(self.given, **descriptor))
        else:
            self.tensors.append(self.context.create_tensor(**descriptor))

    def move(self, tensor, value, loss):
        device = self.given
        made = self.context.create_exportable_tensor_async(
            device, data_type="int32", shape=[3], readable=True, writable=True
        )
        if value:
            self.write(tensor, value)
            self.begin_read(tensor)
        if loss == "context":
            self.context.destroy()
        elif loss:
            with adapters.adopt(device).wait()._lock:  # wgpu aborts if a device goes while another thread submits.
                device.destroy()
            self.device = self.given = new_device()
        self.tensors.append(asyncio.run(asyncio.wait_for(made, 60)))

    def is_lost(self):
        try:
            webnn.MLGraphBuilder(self.context)
        except webnn.InvalidStateError:
            return True
        return False

    def build(self, addend, named):
        builder = webnn.MLGraphBuilder(self.context)
        x = builder.input("x0", data_type="int32", shape=["n" if named else 3])
        addends = builder.constant(np.full(3, addend, np.int32))
        self.graphs.append(builder.build({"y": x + (builder.reduce_max(addends) if named else addends)}))

    def burst(self, pairs, value):
        for source, target in pairs:
            self.write(source, value)
            self.dispatch(0, source, target)
            self.begin_read(target)
            self.write(source, -value)

    def settle(self):
        """Here a dispatch compiles before it returns."""

    def write(self, tensor, value):
        self.context.write_tensor(self.tensors[tensor], [value] * self.tensors[tensor].shape[0])

    def dispatch(self, graph, source, target):
        self.context.dispatch(self.graphs[graph], {"x0": self.tensors[source]}, {"y": self.tensors[target]})

    def begin_read(self, tensor):
        self.reads.append(self.context.read_tensor_async(self.tensors[tensor]))

    def finish_read(self):
        return asyncio.run(asyncio.wait_for(self.reads.pop(0), 60)).tolist()

    def export(self, tensor):
        self.lent[tensor] = self.context.export_to_gpu(self.tensors[tensor]).buffer

    def give_back(self, tensor, value):
        if value:
            self.given.queue.write_buffer(self.lent[tensor], 0, np.full(self.tensors[tensor].shape, value, np.int32))
        self.lent.pop(tensor).destroy()

    def destroy(self, what, number):
        if what in ("tensor", "graph"):
            (self.tensors if what == "tensor" else self.graphs)[number].destroy()
        elif what == "context":
            self.context.destroy()
            self.context.lost.result(60)
        elif self.device:
            self.device, _ = None, self.device.destroy()
