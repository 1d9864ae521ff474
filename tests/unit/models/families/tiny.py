"""A tiny config.json of each family, and what transformers makes of it."""

import numpy as np

from tests.unit.models.tiny_weights import VOCABULARY

_SIZES = {
    "vocab_size": len(VOCABULARY),
    "hidden_size": 8,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 12,
    "max_position_embeddings": 40,
    "pad_token_id": 0,
}
_ROBERTA = {"type_vocab_size": 1, "layer_norm_eps": 1e-5, "pad_token_id": 1, "hidden_act": "relu"}
_DEBERTA = {"model_type": "deberta-v2", "relative_attention": True, "max_relative_positions": 14}
_OWN = {
    "bert": {"type_vocab_size": 2, "num_hidden_layers": 1},
    "roberta": {**_ROBERTA, "num_hidden_layers": 1},
    "xlm-roberta": {**_ROBERTA, "num_hidden_layers": 1},
    "camembert": {**_ROBERTA, "num_hidden_layers": 1},
    "electra": {"embedding_size": 6, "num_hidden_layers": 1},
    "ernie": {"use_task_id": True, "num_hidden_layers": 1},
    "albert": {"embedding_size": 6},
    "deberta-v2": {  # with every option that v3 leaves off
        **_DEBERTA,
        "pos_att_type": ["p2c", "c2p"],
        "type_vocab_size": 2,
        "conv_kernel_size": 3,
        "conv_act": "gelu",
        "num_hidden_layers": 1,
    },
    "deberta-v3": {
        **_DEBERTA,
        "pos_att_type": "p2c|c2p",
        "position_buckets": 8,
        "norm_rel_ebd": "layer_norm",
        "share_att_key": True,
        "position_biased_input": False,
    },
    "modernbert": {
        "global_attn_every_n_layers": 2,
        "local_attention": 6,
        "global_rope_theta": 50.0,
        "local_rope_theta": 9.0,
        "classifier_pooling": "mean",
    },
}
CONFIGS = {name: {**_SIZES, "model_type": name, **own} for name, own in _OWN.items()}
DISTILBERT = {  # apart, because its sizes have other names
    "model_type": "distilbert",
    "vocab_size": len(VOCABULARY),
    "dim": 8,
    "n_layers": 1,
    "n_heads": 2,
    "hidden_dim": 12,
}


def save_theirs(folder, family, architecture, **changes):
    """A model with large random weights, so that every part of it shows in the logits."""
    import torch
    import transformers

    values = DISTILBERT if family == "distilbert" else CONFIGS[family]
    config = transformers.AutoConfig.for_model(**{**values, **changes})
    torch.manual_seed(0)
    model = getattr(transformers, type(config).__name__[: -len("Config")] + architecture)(config)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    model.save_pretrained(folder)
    return model.eval()


def random_batch(*lengths):
    """With no id of padding among the real tokens."""
    mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(np.int32)
    random = np.random.RandomState(0)
    return {
        "input_ids": random.randint(2, len(VOCABULARY), mask.shape, np.int32) * mask,
        "input_mask": mask,
        "segment_ids": random.randint(0, 2, mask.shape, np.int32) * mask,
    }


def their_logits(model, batch):
    """One tensor. A span's start and end lie along its last axis."""
    import torch

    ids, mask, segments = (
        torch.tensor(batch[name]).long() for name in ("input_ids", "input_mask", "segment_ids")
    )
    more = {"token_type_ids": segments} if getattr(model.config, "type_vocab_size", 0) > 1 else {}
    output = model(input_ids=ids, attention_mask=mask, **more)
    if "start_logits" in output:
        return torch.stack([output.start_logits, output.end_logits], 2)
    return output[0]
