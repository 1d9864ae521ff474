"""One way from a path to records: gzip, JSON, tables, Parquet and TFRecord."""
