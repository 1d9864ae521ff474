"""Read a command line for Google's run_squad.py or Hugging Face's run_qa.py as one for `train`."""

from __future__ import annotations

import argparse
import os
import shlex
from pathlib import Path
from typing import Any, Callable, Mapping, NamedTuple, TypeVar

from mrc import machine
from mrc.commands import flags
from mrc.registry import TASK
from mrc.settings import DECLARED, SettingValues, layered, values
from mrc.settings.aliases import ALIASES
from mrc_base.errors import UserError
from mrc_base.log import log

T = TypeVar("T")

_OURS = {"task": TASK, **DECLARED}
_PER_DEVICE = ("per_device_train_batch_size", "per_gpu_train_batch_size")
_ACCUMULATION = "gradient_accumulation_steps"


class Script(NamedTuple):
    name: str
    marks: set[str]  # any of these flags shows that a command line was written for it
    defaults: SettingValues  # where they differ from ours


# Both train one seed in float32 on all of the file and no more, and keep the last step.
_BOTH = {"task": "qa", "lr": 5e-5, "train_epochs": 3.0, "eval_epochs": 0.0, "precision": "float32"}
_BOTH.update(max_seq_length=384, max_ans_length=30, dev_share=0.0, negatives=0.0)
GOOGLE = Script(
    "run_squad.py",
    {"init_checkpoint", "predict_file", "train_batch_size"},
    {**_BOTH, "seed": (123,), "doc_stride": 128, "n_batch": 32, "bias_correction": False},
)
HUGGING_FACE = Script(
    "run_qa.py",
    {"model_name_or_path", "dataset_name", "validation_file", *_PER_DEVICE},
    {
        **_BOTH,
        **{"seed": (42,), "window_overlap": 128, "warmup_rate": 0.0, "weight_decay": 0.0},
        **{"bias_correction": True, "epsilon": 1e-8},
    },
)
_HUGGING_FACE_BATCH = 8  # for each device


def add_flags(parser: argparse.ArgumentParser) -> None:
    hidden: dict[str, Any] = {"help": argparse.SUPPRESS, "default": argparse.SUPPRESS}
    switch: dict[str, Any] = {
        "nargs": "?",
        "const": True,
        "type": flags.argument_type(values.boolean),
    }
    for name, alias in ALIASES.items():
        parser.add_argument(f"--{name}", **hidden, **(switch if alias.switch else {}))
    for name in ("do_lower_case", "do_train", "do_predict", "use_tpu", "version_2_with_negative"):
        parser.add_argument(f"--no{name}", dest=name, action="store_false", **hidden)  # as in absl
    parser.epilog = "The flags of Google's run_squad.py and Hugging Face's run_qa.py work too."


def translate(arguments: argparse.Namespace) -> None:
    """Turn their flags in `arguments` into ours, and log what each one became."""
    theirs = {name: value for name, value in vars(arguments).items() if name in ALIASES}
    if not theirs:
        return
    ours = flags.given_settings(arguments)
    ours.update({"task": arguments.task} if arguments.task else {})
    # transformers' earlier script has marks of both, and takes --doc_stride as Google's does.
    script = next((each for each in (GOOGLE, HUGGING_FACE) if each.marks & theirs.keys()), None)
    is_our_line = bool(arguments.task or arguments.config)
    line = _Translation(theirs, ours, script, with_defaults=not is_our_line)
    line.translate()
    if line.refusals:
        raise UserError(
            "\n  ".join(["these flags cannot keep their meaning here:", *line.refusals])
        )
    if arguments.float16 is not None:
        line.defaults.pop("precision", None)
    heading = f"Flags of {script.name}" if script else "Flags of other programs"
    log.info(
        "\n  ".join([f"{heading}, in run-mrc's words:", *line.notices, *line.defaults_notice()])
    )
    vars(arguments).pop("doc_stride", None)
    vars(arguments).update(layered(line.defaults, line.ours))


class _Translation:
    """One command line's flags as ours, with a notice or a refusal for each of theirs."""

    def __init__(
        self,
        theirs: SettingValues,
        ours: SettingValues,
        script: Script | None,
        with_defaults: bool,
    ) -> None:
        self.theirs, self.ours, self.script = theirs, dict(ours), script
        self.defaults = dict(script.defaults) if script and with_defaults else {}
        self.notices: list[str] = []
        self.refusals: list[str] = []

    def translate(self) -> None:
        for name in self.theirs:
            if not ALIASES[name].derived:
                self._alias(name)
        for derive in (self._model, self._predict_file, self._batch, self._warmup, self._do_train):
            derive()
        if self.script:
            self._stride()
            if "://" in self.ours.get("checkpoint_dir", ""):
                typed = _as_flags({"output_dir": self.ours["checkpoint_dir"]})
                self.refusals.append(f"{typed}: the run folder must be on a file system")

    def defaults_notice(self) -> list[str]:
        both = layered(self.defaults, self.ours)
        taken = {name: value for name, value in both.items() if name not in self.ours}
        if taken:
            return [f"The script's defaults: {_as_flags(taken)}"]
        return ["What is left out has run-mrc's defaults."]

    def _alias(self, name: str) -> None:
        alias, value = ALIASES[name], self.theirs[name]
        typed = self._typed(name)
        if alias.cases is not None:
            if str(value).lower() not in alias.cases:
                self.refusals.append(f"{typed}: {alias.note}")
                return
            value = alias.cases[str(value).lower()]
        if alias.setting and value is not None:
            self._set(typed, alias.setting, value, alias.note)
        else:
            self._notice(f"{typed} is not needed", alias.note)

    def _model(self) -> None:
        model = self.theirs.get("model_name_or_path")
        for name in ("config_name", "tokenizer_name"):
            if self.theirs.get(name, model) != model:
                self.refusals.append(f"{self._typed(name)}: {ALIASES[name].note}")
            elif name in self.theirs:
                self._notice(f"{self._typed(name)} is not needed", ALIASES[name].note)
        revision = self.theirs.get("model_revision", "main")
        if model is not None:
            pinned = revision != "main" and not os.path.exists(model)  # a folder has no revisions
            typed = self._typed("model_name_or_path", "model_revision")
            self._set(typed, "model", f"{model}@{revision}" if pinned else model)
        elif "model_revision" in self.theirs:
            self.refusals.append(f"{self._typed('model_revision')}: give --model NAME@REVISION")

    def _predict_file(self) -> None:
        if "predict_file" not in self.theirs:
            return
        from preprocess.reading.fields import named_columns
        from preprocess.reading.files import read_questions

        typed, path = self._typed("predict_file"), self._parsed("predict_file", values.path)
        columns = named_columns(self.ours.get("text_columns", ()), self.ours.get("label_column"))
        questions = read_questions([path], self.ours.get("encoding"), columns=columns)
        if any(question.answers for question in questions):
            self._set(typed, "dev_file", path, "see seed_N/predictions.json in the run folder")
        else:
            note = "it has no answers to score; see seed_N/test_predictions.json in the run folder"
            self._set(typed, "test_file", path, note)

    def _batch(self) -> None:
        named = [name for name in (*_PER_DEVICE, _ACCUMULATION) if name in self.theirs]
        sizes = {name: self._parsed(name, values.count) for name in named}
        steps, ranks = sizes.pop(_ACCUMULATION, 1), machine.launch().copies
        size = next(iter(sizes.values()), _HUGGING_FACE_BATCH)
        if len(sizes) > 1 or (named and not sizes and self.script is not HUGGING_FACE):
            advice = "give the whole batch as --n_batch, and what fits in memory as --micro_batch"
            self.refusals.append(f"{self._typed(*named)}: {advice}")
        elif named:
            note = f"the whole batch, of {size} a device x {ranks} rank(s) x {steps} step(s)"
            self._set(self._typed(*named), "n_batch", size * ranks * steps, note)
            # It may be all that fits in memory. Our own default is never above theirs.
            if size < _HUGGING_FACE_BATCH and "micro_batch" not in self.ours:
                self._set(self._typed(*sizes), "micro_batch", size, "the windows in memory at once")
        elif self.defaults and self.script is HUGGING_FACE:
            self.defaults["n_batch"] = size * ranks

    def _warmup(self) -> None:
        """Translate --warmup_steps. Today's transformers reads a number below 1 as a share."""
        if "warmup_steps" not in self.theirs:
            return
        typed, steps = self._typed("warmup_steps"), self._parsed("warmup_steps", values.amount)
        if steps == 0 and "warmup_ratio" in self.theirs:
            self._notice(f"{typed} is not needed")
        elif steps < 1:
            self._set(typed, "warmup_rate", steps)
        elif steps <= self.ours.get("max_steps", 0):
            self._set(typed, "warmup_rate", steps / self.ours["max_steps"])
        else:
            self.refusals.append(f"{typed}: {ALIASES['warmup_steps'].note}")

    def _do_train(self) -> None:
        asked = [name for name in ("do_eval", "do_predict") if self.theirs.get(name)]
        if self.theirs.get("do_train", not asked):
            if "do_train" in self.theirs:
                self._notice("--do_train is not needed")
            return
        from mrc.runs.folders import RunFolder

        typed = self._typed("do_train") or f"--{asked[0]} without --do_train"
        folder = self.ours.get("checkpoint_dir")
        if folder and RunFolder(Path(folder)).holds_a_run():
            self.refusals.append(
                f"{typed}: --output_dir holds a run. To answer with its model: "
                f"run-mrc predict --model {shlex.quote(folder)} --input FILE --output_dir FOLDER"
            )
        else:
            self.ours.pop("max_steps", None)
            self._set(typed, "max_steps", 0, "the starting model answers as it is")

    def _stride(self) -> None:
        if "doc_stride" not in self.ours:
            return
        typed = _as_flags({"doc_stride": self.ours["doc_stride"]})
        if self.script is HUGGING_FACE:
            note = "in run_qa.py it is the overlap of windows, and run-mrc's own is their step"
            self._set(typed, "window_overlap", self.ours.pop("doc_stride"), note)
        else:
            self._notice(f"{typed} stays", "it is the step between windows, not their overlap")

    def _set(self, typed: str, name: str, value: object, note: str = "") -> None:
        setting = _OURS[name]
        parsed = _checked(typed, setting.parse, value)
        parsed = (parsed,) if setting.many else parsed
        if self.ours.setdefault(name, parsed) == parsed:
            self._notice(f"{typed} is {_as_flags({name: parsed})}", note)
        else:
            self.refusals.append(f"{typed}: it disagrees with {_as_flags({name: self.ours[name]})}")

    def _notice(self, fact: str, note: str = "") -> None:
        self.notices.append(f"{fact}: {note}" if note else fact)

    def _parsed(self, name: str, parse: Callable[[str], T]) -> T:
        return _checked(self._typed(name), parse, self.theirs[name])

    def _typed(self, *names: str) -> str:
        return _as_flags({name: self.theirs[name] for name in names if name in self.theirs})


def _checked(typed: str, parse: Callable[[str], T], value: object) -> T:
    try:
        return parse(str(value))
    except ValueError as error:
        raise UserError(f"{typed}: {error}") from None


def _as_flags(settings: Mapping[str, object]) -> str:
    return " ".join(map(shlex.quote, flags.words_for(settings)))
