"""PyTorch's kernels for both peers, and the entailment model as sentence-transformers runs it."""

import torch
from side import THREADS, serve, timed

torch.set_num_threads(THREADS)


class _Packed(torch.nn.Module):
    """A linear layer on oneDNN with its weights laid out once, as `torch.compile` does when it freezes a model."""

    def __init__(self, linear):
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), 128)
        self.shift = None if linear.bias is None else linear.bias.detach()

    def forward(self, x):
        return torch.ops.mkldnn._linear_pointwise(x, self.packed, self.shift, "none", [], "")


def use(kernels, model):
    """Change `model` in place. "stock" is MKL and "onednn" gives the same numbers; "int8" changes the outputs."""
    if kernels == "int8":
        torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear}, inplace=True)
    elif kernels == "onednn":
        for parent in list(model.modules()):
            for name, child in parent.named_children():
                if isinstance(child, torch.nn.Linear):
                    setattr(parent, name, _Packed(child))
    return model


def cross_encoder(folder, kernels):
    from sentence_transformers import CrossEncoder

    return use(kernels, CrossEncoder(folder, device="cpu", max_length=512))


def check(weights, claims, kernels):
    model = cross_encoder(weights["checker"], kernels)
    entails = model.config.label2id["entailment"]
    return timed(lambda row: bool(model.predict([(row["evidence"], row["claim"])])[0].argmax() == entails), claims)


if __name__ == "__main__":
    serve(check)
