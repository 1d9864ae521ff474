"""Published tokenizers of each kind, ours beside transformers'."""

from functools import lru_cache

from mrc_base.model_files import find_model
from tokenizations.tokenizer import Tokenizer

BERT = "google-bert/bert-base-chinese"
ROBERTA = "deepset/roberta-base-squad2"  # vocab.json and merges.txt, with no tokenizer.json
MODERNBERT = "answerdotai/ModernBERT-base"
ALBERT = "albert/albert-base-v2"
XLM_R = "FacebookAI/xlm-roberta-base"


@lru_cache(maxsize=None)
def ours(name, spaced_words=False):
    return Tokenizer(find_model(name, weights=False).tokenizer, spaced_words=spaced_words)


@lru_cache(maxsize=None)
def theirs(name):
    from transformers import AutoTokenizer

    casing = {"do_lower_case": True} if name == BERT else {}
    return AutoTokenizer.from_pretrained(name, **casing)
