"""Choose each rank's device. All ranks decide from the same views, so they fail together."""

from __future__ import annotations

from typing import NamedTuple, Sequence

from mrc import nvidia
from mrc.devices import findings
from mrc.devices.view import View, hidden_by_program, look
from mrc.settings import Settings
from mrc_base.errors import UserError
from mrc_base.log import log

_FALLING_BACK = "falling back to the CPU (--device cpu ends this warning)."
_SAMPLE_ON_THE_CPU = "the sample trains on the CPU, to suit any number of ranks. Try --device gpu."


class Choice(NamedTuple):
    gpus: Sequence[int | None]  # each rank's, numbered as it sees them; None for the CPU
    fallbacks: Sequence[str] = ()  # why a GPU is not used; a run repeats these at its end
    notices: Sequence[str] = ()


def choose(views: Sequence[View], settings: Settings, nccl: bool) -> Choice:
    on_the_cpu = [None] * len(views)
    if _on_the_cpu_by_choice(settings):
        return Choice(on_the_cpu)

    fallbacks = _fallbacks(views, settings)
    if _is_sample_for_the_cpu(settings):
        aside = any(view.usable for view in views)
        return Choice(on_the_cpu, fallbacks, [_SAMPLE_ON_THE_CPU] if aside else [])

    notices = [each for view in views for each in findings.too_new(view)]
    for view in views:
        gpus = len(set(settings.gpu_ids)) or view.offered
        notices += findings.idle(view.host, gpus, sum(map(view.shares_gpus_with, views)))
    if len(views) > 1 and not nccl and any(view.offered for view in views):
        notices.append(findings.WITHOUT_NCCL)

    chosen = [_gpu_of(rank, views, settings.gpu_ids, nccl) for rank in range(len(views))]
    if nccl and 0 < chosen.count(None) < len(chosen):
        lacking = views[chosen.index(None)].host
        cause = f"{lacking} has no GPU to use, and NCCL cannot sum between GPUs and CPUs."
        return Choice(on_the_cpu, fallbacks or [f"{_FALLING_BACK} {cause}"])
    return Choice(chosen, fallbacks, _once(notices))


def gpu_for_library(settings: Settings) -> int | None:
    """Choose a GPU as a single rank would, without changing the caller's TensorFlow."""
    if settings.device == "auto" and not settings.gpu_ids and hidden_by_program():
        return None
    choice = choose([look()], settings, nccl=False)
    for warning in (*choice.fallbacks, *choice.notices):
        log.warning(warning)
    return choice.gpus[0]


def gpus_for_trials(settings: Settings, parallel: int, ranks: int) -> Sequence[int]:
    """Return the GPUs that a sweep shares out. With none, each trial chooses as `train` does."""
    if _on_the_cpu_by_choice(settings):
        return ()
    if settings.device == "auto" and not nvidia.listed_gpus():
        return settings.gpu_ids  # which spares TensorFlow's import
    view = look()
    gpus = settings.gpu_ids or range(view.usable)
    notices = [*_fallbacks([view], settings), *map(str, findings.too_new(view))]
    if len(gpus) > parallel * ranks:
        notices.append(f"{len(gpus) - parallel * ranks} GPU(s) are idle. Raise --parallel.")
    for notice in notices:
        log.warning(notice)
    return () if _is_sample_for_the_cpu(settings) else tuple(gpus)


def _on_the_cpu_by_choice(settings: Settings) -> bool:
    if settings.device == "cpu" and settings.gpu_ids:
        raise UserError("--device cpu and --gpu_ids disagree")
    return settings.device == "cpu"


def _is_sample_for_the_cpu(settings: Settings) -> bool:
    """The sample must run on any number of ranks, whatever the GPUs."""
    return settings.sample and settings.device == "auto" and not settings.gpu_ids


def _fallbacks(views: Sequence[View], settings: Settings) -> list[str]:
    causes = _once([each for view in views for each in findings.unusable(view)])
    lacking = [view.host for view in views if not view.usable]
    if lacking and (settings.device == "gpu" or (causes and settings.gpu_ids)):
        flag = "--device gpu" if settings.device == "gpu" else "--gpu_ids"
        no_driver = f"TensorFlow sees no GPU on {lacking[0]}, and nvidia-smi lists none."
        raise UserError(f"{flag}: {causes[0] if causes else no_driver}")
    return [f"{_FALLING_BACK} {each}" for each in causes]


def _gpu_of(rank: int, views: Sequence[View], gpu_ids: Sequence[int], nccl: bool) -> int | None:
    view = views[rank]
    absent = [gpu for gpu in gpu_ids if gpu >= view.usable]
    if absent:
        raise UserError(
            f"--gpu_ids names GPU {absent[0]}, but TensorFlow sees {view.usable} GPU(s) on "
            f"{view.host}. Leave the flag out to use what there is, or see `run-mrc doctor`."
        )
    sharers = [each for each, other in enumerate(views) if view.shares_gpus_with(other)]
    usable = gpu_ids or range(view.usable)
    if usable and len(usable) < len(sharers):
        raise UserError(
            f"{len(sharers)} ranks on {view.host} need a GPU each, and there are {len(usable)} to "
            "use. Start fewer ranks, or give --device cpu."
        )
    if nccl and usable and len(set(usable[: len(sharers)])) < len(sharers):
        raise UserError("--gpu_ids gives two ranks the same GPU, which NCCL refuses")
    return usable[sharers.index(rank)] if usable else None


def _once(found: Sequence[findings.Finding]) -> list[str]:
    return list(dict.fromkeys(map(str, found)))
