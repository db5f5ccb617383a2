"""Holds oca's reading and writing of Parquet against pyarrow's: pyarrow_agrees.py OCA DATA_FOLDER"""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq


def is_numeric(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(kind) for test in tests)


def check_reading(oca: str, file: Path, scratch: Path) -> None:
    table = pq.read_table(file)
    columns = [field.name for field in table.schema if is_numeric(field.type)]
    assert columns, file
    for column in columns:
        dataset = f"path = {json.dumps(str(file))}\ntarget = {json.dumps(column)}\nfeatures = []"
        (scratch / "e.toml").write_text(f"[dataset.d]\n{dataset}")
        subprocess.run([oca, "data", "e.toml", "d", "--to", "d.parquet"], cwd=scratch, check=True)
        values = [float(value) for value in table[column].to_pylist() if value is not None]
        expected = [value for value in values if not math.isnan(value)]
        assert pq.read_table(scratch / "d.parquet").column(0).to_pylist() == expected, (file, column)


def check_results(oca: str, scratch: Path) -> None:
    subprocess.run([oca, "new", "logistic.toml", "--like", "logistic"], cwd=scratch, check=True)
    subprocess.run([oca, "run", "logistic.toml", "--out", "out"], cwd=scratch, check=True)
    for name in ("runs", "trace", "milestones", "problems"):
        file = pq.ParquetFile(scratch / "out" / f"{name}.parquet")
        assert file.read().num_rows > 0, name
        assert json.loads(file.metadata.metadata[b"oca"])["format_version"] == 1
    runs = pq.read_table(scratch / "out" / "runs.parquet")
    assert runs.schema.field("step_size").type == pa.float64()
    assert len(runs["parameters"][0].as_py()) == 9


def main(oca: str, data: str) -> None:
    files = sorted(Path(data, "parquet").glob("*.parquet"))
    assert files
    with tempfile.TemporaryDirectory() as scratch:
        for file in files:
            check_reading(oca, file, Path(scratch))
        check_results(oca, Path(scratch))


if __name__ == "__main__":
    main(*sys.argv[1:])
