"""Containers whose samples have named fields: tar, TFRecord and Parquet."""
