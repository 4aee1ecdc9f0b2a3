"""The user's model: what it takes, and running it as its own makers would."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import onnx
from onnx import helper, numpy_helper

from trispectra_models.intensity import Pixels
from trispectra_models.layout import Floats
from trispectra_models.runtime import cpu_session
from trispectra_training.errors import ModelImportError

Triple = tuple[float, ...]

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_USUAL_SIZE = 256, 128
_PASSING = {"Cast", "Identity", "Transpose", "Reshape"}


class Preprocessing(NamedTuple):
    """What the user says of the model's input. What is left out is read from the graph."""

    mean: Triple | None = None
    std: Triple | None = None
    bgr: bool = False
    size: tuple[int, int] | None = None


@dataclass(frozen=True)
class Original:
    model: onnx.ModelProto
    session: Any
    size: tuple[int, int]
    batch: int | None
    channels_last: bool
    bgr: bool
    mean: Triple
    std: Triple
    """The model is fed (pixel - mean) / std, with pixels from 0 to 255 and both in RGB order."""
    normalises: bool

    @classmethod
    def open(cls, file: Path, given: Preprocessing) -> Self:
        try:
            model, session = onnx.load(file), cpu_session(file)
        except Exception as error:  # Protobuf, ONNX and ONNX Runtime share no base class.
            raise ModelImportError(
                f"{file} is not an ONNX model that runs here. If its weights are in a second "
                f"file, that must lie beside it. The cause: {' '.join(str(error).split())}"
            ) from None
        inputs = session.get_inputs()
        shape = (
            [each if isinstance(each, int) and each > 0 else None for each in inputs[0].shape]
            if inputs
            else []
        )
        if len(inputs) != 1 or len(shape) != 4 or 3 not in (shape[1], shape[3]):
            taken = ", ".join(f"{each.name} {each.shape}" for each in inputs) or "nothing"
            raise ModelImportError(
                f"{file} takes {taken}; expected colour images alone, such as [1, 3, 256, 128]"
            )
        channels_last = shape[1] != 3
        height, width = shape[1:3] if channels_last else shape[2:]
        asked = given.size or _USUAL_SIZE
        size = height or asked[0], width or asked[1]
        if given.size and size != given.size:
            raise ModelImportError(f"--size: {file} takes only {size[0]}x{size[1]}")
        top = 255 if inputs[0].type == "tensor(uint8)" else _own_range(model, inputs[0].name)
        mean, std = _in_pixels(given, top)
        return cls(model, session, size, shape[0], channels_last, given.bgr, mean, std, bool(top))

    @property
    def input(self) -> onnx.ValueInfoProto:
        name = self.session.get_inputs()[0].name
        found: onnx.ValueInfoProto = next(e for e in self.model.graph.input if e.name == name)
        return found

    def describe(self, crop: Pixels) -> Floats:
        """Its first output for one crop, as a unit vector."""
        image = (crop - np.array(self.mean)) / np.array(self.std)
        image = image[..., ::-1] if self.bgr else image
        image = image if self.channels_last else image.transpose(2, 0, 1)
        kind = helper.tensor_dtype_to_np_dtype(self.input.type.tensor_type.elem_type)
        images = np.stack([image] * (self.batch or 1)).astype(kind)
        try:
            output = self.session.run(None, {self.input.name: images})[0]
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise ModelImportError(
                f"the model fails on a {self.size[0]}x{self.size[1]} crop; give its size with "
                f"--size. The cause: {' '.join(str(error).split())}"
            ) from None
        if output.ndim < 2 or len(output) != len(images) or output[0].squeeze().ndim != 1:
            raise ModelImportError(
                f"the model's first output has the shape {list(output.shape)}; expected one "
                "vector an image, as a re-identification model gives"
            )
        vector: Floats = output[0].ravel().astype(np.float32)
        return vector / np.linalg.norm(vector)

    def summary(self) -> str:
        mean, std = (", ".join(f"{each:.4g}" for each in side) for side in (self.mean, self.std))
        inside = ", and its graph normalises them itself" if self.normalises else ""
        return (
            f"The model is fed {self.size[0]}x{self.size[1]} {'BGR' if self.bgr else 'RGB'} "
            f"crops as (pixel - [{mean}]) / [{std}]{inside}."
        )


def constants_of(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto]:
    inline = {
        node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"
    }
    return inline | {each.name: each for each in graph.initializer}


def _in_pixels(given: Preprocessing, top: int | None) -> tuple[Triple, Triple]:
    """The mean and the standard deviation, which users write for pixels of 0 to 1 or 0 to 255."""
    mean, std = ((0.0,) * 3, (1.0,) * 3) if top else (IMAGENET_MEAN, IMAGENET_STD)
    if max((*(given.mean or ()), *(given.std or ()), 0)) > 1:
        # In grey levels, a mean that comes alone is all that is done to them, as in Caffe.
        return given.mean or (0.0,) * 3, given.std or (1.0,) * 3
    return _times(given.mean or mean, 255), _times(given.std or std, 255 / (top or 1))


def _times(values: Triple, factor: float) -> Triple:
    return tuple(each * factor for each in values)


def _own_range(model: onnx.ModelProto, name: str) -> int | None:
    """If the graph starts by normalising, as fast-reid's do, its value for white: 1 or 255."""
    graph = model.graph
    constants, top = constants_of(graph), None
    for node in graph.node:
        if name not in node.input or node.op_type == "Shape":
            continue
        fixed = [constants[each] for each in node.input if each in constants]
        if node.op_type in ("Sub", "Add", "Div", "Mul") and fixed:
            size = float(np.abs(numpy_helper.to_array(fixed[0])).max())
            if node.op_type == "Mul":
                size = 1 / max(size, 1e-9)
            # A mean or a divisor of tens is in grey levels, and any smaller is a share of white.
            top = top or (255 if size > 16 else 1)
            if node.op_type in ("Sub", "Add"):
                return top
        elif node.op_type not in _PASSING:
            break
        name = node.output[0]
    return top
