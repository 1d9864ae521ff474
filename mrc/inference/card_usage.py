"""Write the examples of a model's card. They run as they stand, once MODEL is replaced."""

from __future__ import annotations

from typing import Mapping, Sequence

from models.config import BertConfig
from models.families import BUILT_IN_FAMILIES
from mrc.registry import BUILT_IN_TASKS
from mrc.tasks.base import Task
from mrc.tasks.protocols import Servable
from preprocess.pretraining.blanks import MASK

_Inputs = Mapping[str, Sequence[str]]  # the texts after each flag of `predict`

_ENGLISH = {
    "question": ["Who built the bridge?"],
    "context": ["Mary Alden built the bridge in London."],
    "options": ["Mary Alden", "Tom Hill"],
    "text": ["Mary Alden built the bridge in London.", "London has a bridge."],
}
_CHINESE = {
    "question": ["谁设计了这座桥？"],
    "context": ["林文华在上海设计了这座桥。"],
    "options": ["林文华", "王小明"],
    "text": ["林文华在上海设计了这座桥。", "上海有一座桥。"],
}


def own_parts(task: Task, config: BertConfig) -> list[str]:
    """Name the parts of a model that a user's own code has registered."""
    is_built_in = {
        "task": task.name in BUILT_IN_TASKS,
        "family of encoders": config.model_type in BUILT_IN_FAMILIES,
    }
    return [part for part in is_built_in if not is_built_in[part]]


def opens_in_transformers(task: Task, config: BertConfig) -> bool:
    return not (config.layer_sizes or own_parts(task, config))


def usage(task: Task, config: BertConfig, kind: str) -> list[str]:
    """Return the paragraphs that show how to use a "folder", or an export of that `kind`."""
    download = "`MODEL` is this folder. From the hub, `hf download NAME --local-dir MODEL` gets it."
    if kind == "saved_model":
        return [*_saved_model(task), download]
    inputs, own = _inputs_for(task), own_parts(task, config)
    flags = " ".join(f"--{flag} {' '.join(map(_quoted, inputs[flag]))}" for flag in inputs)
    command = f"run-mrc predict --model MODEL {flags or '--input FILE --output_dir FOLDER'}"
    notes = ["`MODEL` is this folder, or its name on the hub." if kind == "folder" else download]
    if getattr(task, "pairs", False) is None:
        notes.append("If it was trained on pairs of texts, give two.")
    if own:
        notes.append(
            f"Its {' and its '.join(own)} must be registered by the code that it was trained with. "
            "Add `--plugins FILE.py` to the command, or install that code if it is a package."
        )
    elif kind == "onnx":
        notes.append("TensorFlow is not needed.")
    return [f"```sh\n{command}\n```", "" if own else _pipeline(task, inputs), " ".join(notes)]


def _inputs_for(task: Task) -> _Inputs:
    """Make up one input, or none for a task that predicts only for files."""
    if not isinstance(task, Servable):
        return {}
    made_up = _CHINESE if task.language in ("simplified", "traditional") else _ENGLISH
    texts = made_up["text"][: 2 if getattr(task, "pairs", False) else 1]
    if task.pipeline_tag == "fill-mask":
        texts = [texts[0].replace("bridge", MASK).replace("桥", MASK)]
    flags = (*task.input_flags, *task.optional_flags)
    return {flag: texts if flag == "text" else made_up[flag] for flag in flags if flag in made_up}


def _pipeline(task: Task, inputs: _Inputs) -> str:
    tag = task.pipeline_tag if isinstance(task, Servable) else None
    if tag == "question-answering":
        arguments = [f"{name}={_quoted(inputs[name][0])}" for name in ("question", "context")]
        if "no_answer_threshold" in task.calibrated:
            arguments.append("handle_impossible_answer=True")
    elif tag == "text-classification":
        text, *pair = map(_quoted, inputs["text"])
        arguments = [f'{{"text": {text}, "text_pair": {pair[0]}}}' if pair else text]
    elif tag == "token-classification":
        arguments = [_quoted(inputs["text"][0]), 'aggregation_strategy="simple"']
    else:
        return ""
    listed = "".join(f"    {each},\n" for each in arguments)
    return (
        f'```python\nimport mrc\n\npipe = mrc.pipeline("{tag}", model="MODEL")\n'
        f"result = pipe(\n{listed})\nprint(result)\n```"
    )


def _saved_model(task: Task) -> list[str]:
    inputs, outputs = (
        ", ".join(f"`{name}`" for name in names)
        for names in (task.signature.inputs, task.signature.outputs)
    )
    return [
        "```python\nimport tensorflow as tf\n\n"
        'model = tf.saved_model.load("MODEL")\n'
        'run = model.signatures["serving_default"]\n```',
        f"`run` takes {inputs} in int32, and gives {outputs}. Its tokenizer is in this folder.",
    ]


def _quoted(text: str) -> str:
    """Quote one of the texts above, for a shell and for Python alike."""
    return f'"{text}"'
