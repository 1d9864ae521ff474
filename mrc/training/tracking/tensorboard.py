"""TensorBoard's event file. It is a TFRecord file, so writing it takes no graph or TensorBoard."""

from __future__ import annotations

import time
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, Sequence

from mrc.training.tracking.protocol import MetricValue, Send


@contextmanager
def event_file(folder: Path) -> Iterator[Send]:
    """A new file replaces the older ones, which may go past the checkpoint that is resumed."""
    import tensorflow.compat.v1 as tf  # sweeps and the trackers' processes load this package too

    folder.mkdir(parents=True, exist_ok=True)
    for older in folder.glob("events.out.tfevents.*.mrc"):
        older.unlink()
    path = folder / f"events.out.tfevents.{time.time():.6f}.mrc"
    with tf.io.TFRecordWriter(bytes(path)) as writer:

        def write(**fields: Any) -> None:
            writer.write(tf.Event(wall_time=time.time(), **fields).SerializeToString())

        def send(points: Sequence[MetricValue]) -> None:
            for name, step, value in points:
                scalar = tf.Summary.Value(tag=name, simple_value=value)
                write(step=step, summary=tf.Summary(value=[scalar]))
            writer.flush()

        write(file_version="brain.Event:2")
        # This makes a TensorBoard that is already open forget the older files' points.
        write(step=0, session_log=tf.SessionLog(status=tf.SessionLog.START))
        yield send
