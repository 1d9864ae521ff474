"""Read any path as records: gzip, JSON, tables, Parquet and TFRecord."""
