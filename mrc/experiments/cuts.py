"""What a run left out of its model or its data, which whoever reads its scores must know."""

from __future__ import annotations

from mrc.runs.stored_run import StoredRun


def cuts(run: StoredRun) -> str:
    """Words to follow "used", or none if nothing was cut."""
    settings, found = run.as_settings(), []
    if settings.num_layers:
        found.append(f"only the model's first {settings.num_layers} layer(s) (--num_layers)")
    if settings.layers:
        found.append(f"only the model's layer(s) {', '.join(map(str, settings.layers))} (--layers)")
    for split in ("train", "dev", "test"):
        most = settings.most_examples(split)
        if most:
            found.append(f"at most {most:,} {split} {run.task.noun}s (--max_{split}_examples)")
    return "; ".join(found)
