"""How the names of tables end. Reading goes by the content; these serve where none is at hand."""

TEXT = (".csv", ".tsv", ".jsonl", ".ndjson")
PARQUET = (".parquet", ".parq", ".pq")
WORKBOOK = (".xlsx", ".xls", ".ods")
PACKED = (".gz", ".bz2", ".xz")
