"""Write NVIDIA's HDF5 shards."""

import numpy as np

VOCABULARY = [f"w{number}" for number in range(1000)]


def numbered_records(first, count, width=12, masks=3):
    """Each record's first token is its number."""
    numbers = np.arange(first, first + count)[:, None]
    mask = np.arange(width) < 6 + numbers % (width - 5)
    hidden = np.arange(masks) < numbers % (masks + 1)
    return {
        "input_ids": ((numbers + np.arange(width)) * mask).astype(np.int32),
        "input_mask": mask.astype(np.int8),
        "segment_ids": (mask & (np.arange(width) > 3)).astype(np.int8),
        "masked_lm_positions": (np.arange(1, masks + 1) * hidden).astype(np.int32),
        "masked_lm_ids": ((numbers + 7) * hidden).astype(np.int32),
        "next_sentence_labels": (numbers[:, 0] % 2).astype(np.int8),
    }


def write_shard(path, fields):
    import h5py

    path.parent.mkdir(exist_ok=True)
    with h5py.File(path, "w") as file:
        for name, values in fields.items():
            file.create_dataset(name, data=values, compression="gzip")
    return path
