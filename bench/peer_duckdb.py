"""DuckDB on Parquet files. It prints the seconds of the query alone, which leaves its result in memory."""

import json
import sys
import time

import duckdb
import numpy as np
from peer_io import BINS, FRACTIONS, LENGTHS, save

task, output, *inputs = sys.argv[1:]
low, high = LENGTHS
queries = {
    "columns": "select [avg(x), avg(y), avg(z)] mean, [stddev_pop(x), stddev_pop(y), stddev_pop(z)] std from points",
    "histogram": f"""select floor((sqrt(x * x + y * y + z * z) - {low}) * {BINS / (high - low)})::int bin, count(*) n
                     from points where x > 0 group by bin""",
    "quantiles": f"select quantile_cont(x, {list(FRACTIONS.values())}) from points",
}
query = queries.get(task, f"select {task}, avg(x) mean, stddev_pop(x) std from points group by {task}")

database = duckdb.connect()
database.execute("set enable_progress_bar = false")
database.execute(f"create view points as from read_parquet({inputs})")
began = time.perf_counter()
database.execute(f"create temp table result as {query}")
print(json.dumps({"query_seconds": time.perf_counter() - began}))

if task == "columns":
    mean, std = database.sql("from result").fetchall()[0]
    save(output, mean=np.array(mean), std=np.array(std))
elif task == "histogram":
    bins, counts = np.array(database.sql(f"from result where bin < {BINS}").fetchall()).T
    save(output, counts=np.bincount(bins, counts, BINS))
elif task == "quantiles":
    save(output, **dict(zip(FRACTIONS, database.sql("from result").fetchall()[0][0], strict=True)))
else:
    save(output, **database.sql(f"from result order by {task} limit 100").fetchnumpy())
