"""A run's report: one HTML page in its folder."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

from mrc.experiments.html.page import page
from mrc.experiments.report.review_sections import review_sections
from mrc.experiments.report.run_sections import (
    curves_section,
    data_section,
    lead,
    seeds_section,
    settings_section,
    warnings_section,
)
from mrc.experiments.seed_table import SeedTable
from mrc.runs.names import PAGE
from mrc.runs.own_files import RunFiles
from mrc.runs.stored_run import read_run, refuse_damage
from mrc_base.files import write_text


def write_report(run_folder: Path, dev_files: Sequence[str] = ()) -> Path:
    """Write the page and return its path. `dev_files` stand in for those that the run names."""
    run = read_run(run_folder)
    refuse_damage(run)
    RunFiles(run_folder).check([PAGE])
    seeds = SeedTable(run, dev_files)
    sections = [
        seeds_section(run, seeds),
        *([warnings_section(run)] if run.warnings else []),
        curves_section(run),
        data_section(run),
        *review_sections(run, dev_files),
        settings_section(run),
    ]
    title = f"{run.task.name} · {run_folder.resolve().name}"
    with RunFiles(run_folder).replacing() as draft:
        write_text(draft / PAGE, page(title, lead(run, seeds), sections))
    return run_folder / PAGE
