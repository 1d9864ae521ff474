"""The GPU benchmark: BERT-base on DRCD, against transformers at its best."""
