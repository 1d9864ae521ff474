"""Other programs' names for our settings: above all, the flags of run_squad.py and run_qa.py."""

from __future__ import annotations

import difflib
from typing import Collection, Mapping, NamedTuple

_TYPO_SIMILARITY = 0.8  # below it are names that only share a word: epochs and eval_epochs


class Alias(NamedTuple):
    """Another program's flag. Its value goes to `setting`, but see `cases` and `derived`."""

    setting: str = ""  # our nearest; without one, the flag changes nothing that is learnt
    note: str = ""  # what differs here; also the advice when a value is refused
    cases: Mapping[str, object] | None = None  # each value that can be kept, and ours for it
    derived: bool = False  # its meaning depends on other flags
    switch: bool = False  # true or false, and true if it stands alone


def _switch(setting: str = "", note: str = "", cases: Mapping[str, object] | None = None) -> Alias:
    return Alias(setting, note, cases, switch=True)


def _only_off(note: str) -> Alias:
    return _switch(note=note, cases={"false": None})


_SPACED = "they are evenly spaced here, not the first"
_BATCH = Alias("n_batch", derived=True)
_PREDICTION_BATCH = Alias(note="--micro_batch applies to prediction too")
_EVALUATION = Alias(
    "eval_epochs",
    "evaluations are timed by --eval_epochs, and the best step is kept",
    cases={"no": 0, "epoch": 1},
)
_OF_THE_MODEL = Alias(note="it comes from the model's own folder", derived=True)
_TPU = Alias(note="it is for TPUs")
_LOADING = Alias(note="data is prepared once, and read without workers")
_TOKEN = "a private model needs HF_TOKEN in the environment"
_DATA_SETS = {"squad": "squad", "squad_v2": "squad2", "cmrc2018": "cmrc2018"}
_DATA_SETS.update({f"rajpurkar/{name}": _DATA_SETS[name] for name in ("squad", "squad_v2")})

ALIASES = {
    # Both scripts
    "learning_rate": Alias("lr"),
    "num_train_epochs": Alias("train_epochs"),
    "n_best_size": Alias("n_best"),
    "max_answer_length": Alias("max_ans_length"),
    "version_2_with_negative": _switch("unanswerable"),
    "null_score_diff_threshold": Alias(
        "no_answer_threshold",
        "training fits the threshold on dev, and also scores at 0; "
        "`run-mrc predict --no_answer_threshold` takes any other",
        cases={"0": None, "0.0": None},
    ),
    "do_train": Alias(derived=True, switch=True),
    "do_predict": _switch(note="every file that is named is answered"),
    # Google's run_squad.py
    "init_checkpoint": Alias("init_restore_dir"),
    "predict_file": Alias("dev_file", derived=True),
    "train_batch_size": Alias("n_batch"),
    "predict_batch_size": _PREDICTION_BATCH,
    "warmup_proportion": Alias("warmup_rate"),
    "save_checkpoints_steps": Alias("save_steps"),
    "verbose_logging": _switch(note="report.json lists all that was found in the data"),
    "use_tpu": _only_off("run-mrc trains on CPUs and GPUs"),
    **dict.fromkeys(["tpu_name", "tpu_zone", "gcp_project", "master"], _TPU),
    **dict.fromkeys(["num_tpu_cores", "iterations_per_loop"], _TPU),
    # Hugging Face's run_qa.py
    "model_name_or_path": Alias("model", derived=True),
    "model_revision": Alias("model", derived=True),
    "config_name": _OF_THE_MODEL,
    "tokenizer_name": _OF_THE_MODEL,
    "use_auth_token": _switch(note=_TOKEN),
    "trust_remote_code": _switch(note="a model's own code is never run"),
    "dataset_name": Alias(
        "task",
        "the files are those of `run-mrc download`, or --train_file and --dev_file",
        cases={**_DATA_SETS, "hfl/cmrc2018": "cmrc2018"},
    ),
    "dataset_config_name": Alias(
        note="give the files as --train_file and --dev_file",
        cases=dict.fromkeys(["plain_text", "squad_v2", "default"]),
    ),
    "validation_file": Alias("dev_file"),
    "max_train_samples": Alias("max_train_examples", _SPACED),
    "max_eval_samples": Alias("max_dev_examples", _SPACED),
    "max_predict_samples": Alias("max_test_examples", _SPACED),
    "overwrite_cache": _switch(note="features are cached by content"),
    "pad_to_max_length": _switch(note="padding is left out"),
    "preprocessing_num_workers": _LOADING,
    # Its TrainingArguments
    "do_eval": _switch(note="dev is always scored"),
    "overwrite_output_dir": _switch("overwrite"),
    "per_device_train_batch_size": _BATCH,
    "per_gpu_train_batch_size": _BATCH,
    "gradient_accumulation_steps": _BATCH,
    "per_device_eval_batch_size": _PREDICTION_BATCH,
    "per_gpu_eval_batch_size": _PREDICTION_BATCH,
    "eval_accumulation_steps": _PREDICTION_BATCH,
    "warmup_ratio": Alias("warmup_rate"),
    "warmup_steps": Alias(
        "warmup_rate", "warm-up is a share of all steps: give --warmup_rate", derived=True
    ),
    "lr_scheduler_type": Alias(
        "decay_power",
        "the rate falls as a polynomial: see --decay_power and --end_lr",
        cases={"linear": 1, "constant_with_warmup": 0},
    ),
    "optim": Alias(
        "optimizer",
        "--optimizer is adamw, lamb or momentum",
        cases=dict.fromkeys(["adamw_torch", "adamw_torch_fused", "adamw_hf"], "adamw"),
    ),
    "adam_beta1": Alias("beta1"),
    "adam_beta2": Alias("beta2"),
    "adam_epsilon": Alias("epsilon"),
    "max_grad_norm": Alias("clip_norm"),
    "fp16": _switch("precision", cases={"true": "float16", "false": None}),
    "bf16": _switch("precision", cases={"true": "bfloat16", "false": None}),
    "gradient_checkpointing": _switch("recompute"),
    "full_determinism": _switch("deterministic"),
    **dict.fromkeys(
        ["no_cuda", "use_cpu"], _switch("device", cases={"true": "cpu", "false": None})
    ),
    **dict.fromkeys(["eval_strategy", "evaluation_strategy"], _EVALUATION),
    "eval_steps": _EVALUATION._replace(cases={}),
    "load_best_model_at_end": _switch(note="the best step of those evaluated is always kept"),
    "logging_steps": Alias("log_interval"),
    "save_strategy": Alias(note="checkpoints are only for resuming, and --save_steps times them"),
    "save_total_limit": Alias("keep_checkpoints"),
    "resume_from_checkpoint": Alias(
        note="a run of run-mrc's resumes by the same command, and no other can", cases={}
    ),
    "report_to": Alias(
        "tracker",
        "TensorBoard's files are always written, and --tracker adds mlflow or comet",
        cases={"none": None, "tensorboard": None, "mlflow": "mlflow", "comet_ml": "comet"},
    ),
    "logging_dir": Alias(note="the logs are in the run folder"),
    "run_name": Alias(note="a run goes by the name of its folder"),
    "disable_tqdm": _switch(note="bars are drawn only on a terminal"),
    "dataloader_num_workers": _LOADING,
    "group_by_length": _switch(note="each batch is sorted by length, and batches stay random"),
    "push_to_hub": _only_off("nothing is uploaded, but transformers opens the model folder"),
}
# Good for a hint, but no flags: programs differ on whether they count for one device or for all.
_LOOSE_NAMES = {
    **dict.fromkeys(["epochs", "num_epochs", "max_epochs"], "train_epochs"),
    **dict.fromkeys(["batch_size", "batch"], "n_batch"),
    **dict.fromkeys(["steps", "train_steps", "num_train_steps"], "max_steps"),
    **dict.fromkeys(["eval_file", "valid_file"], "dev_file"),
    "max_length": "max_seq_length",
    "output_dir": "checkpoint_dir",
}


def likely_meant(name: str, known: Collection[str]) -> str | None:
    """Find the one of `known` that `name` is a typo of, or another program's word for."""
    ours = {**{theirs: alias.setting for theirs, alias in ALIASES.items()}, **_LOOSE_NAMES}
    ours.update(zip(known, known))
    nearest = difflib.get_close_matches(name.lower(), ours, n=1, cutoff=_TYPO_SIMILARITY)
    return ours[nearest[0]] if nearest and ours[nearest[0]] in known else None
