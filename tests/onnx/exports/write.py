"""Write the graphs beside this file: what PyTorch's two exporters make of two small architectures, with no weights.

The tests need only the graphs. To write them anew, run this with torch, transformers and onnxscript installed.
"""

import tempfile
from pathlib import Path

import onnx
import torch
import transformers

VIT = transformers.ViTConfig(
    hidden_size=32, num_hidden_layers=1, num_attention_heads=4, intermediate_size=48, image_size=24, patch_size=8
)
WHISPER = transformers.WhisperConfig(
    d_model=32,
    encoder_layers=1,
    encoder_attention_heads=4,
    encoder_ffn_dim=48,
    num_mel_bins=10,
    max_source_positions=15,
)


class FirstOutput(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, x):
        return self.model(x)[0]


def write(name, model, shape, dynamo):
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter)  # The exporters merge weights that are equal.
    batch = {"dynamic_shapes": ({0: "batch"},)} if dynamo else {"dynamic_axes": {"x": {0: "batch"}}}
    with tempfile.TemporaryDirectory() as folder:
        arguments = FirstOutput(model).eval(), (torch.randn(2, *shape),), f"{folder}/model.onnx"
        torch.onnx.export(*arguments, input_names=["x"], output_names=["y"], dynamo=dynamo, **batch)
        exported = onnx.load(f"{folder}/model.onnx")
    graph = exported.graph
    for weight in list(graph.initializer):
        if weight.data_type == onnx.TensorProto.FLOAT and len(weight.raw_data) > 4:
            graph.input.append(onnx.helper.make_tensor_value_info(weight.name, weight.data_type, weight.dims))
            graph.initializer.remove(weight)
    for node in graph.node:
        node.ClearField("name")
    graph.ClearField("value_info")
    file = Path(__file__).with_name(f"{name}-{'dynamo' if dynamo else 'torchscript'}.onnxtxt")
    file.write_text(onnx.printer.to_text(exported) + "\n")


for dynamo in (False, True):
    write("vit", transformers.ViTForImageClassification(VIT), (3, 24, 24), dynamo)
    write("whisper-encoder", transformers.models.whisper.modeling_whisper.WhisperEncoder(WHISPER), (10, 30), dynamo)
