"""Score an archive on a Dask cluster: back_score.py 'ARCHIVE/*.jsonl' OUT_FOLDER [SCHEDULER]

Each line of the archive is a JSON object with the field names of Trip.
"""

import dataclasses
import json
import sys
from collections.abc import Iterable

import dask.bag
from dask.distributed import Client

from runtime import Predictor, Trip


def score(lines: Iterable[str], predictor: Predictor) -> list[str]:
    answers = predictor.predict_batch(Trip(**json.loads(line)) for line in lines)
    return [json.dumps(dataclasses.asdict(answer)) for answer in answers]


if __name__ == "__main__":
    archive, out, *scheduler = sys.argv[1:]
    with Client(*scheduler):  # With no address, this starts a local cluster.
        # As a task of its own, the model travels once to each worker, not once with each part.
        predictor = dask.delayed(Predictor())
        parts = dask.bag.read_text(archive, blocksize="16MB")
        parts.map_partitions(score, predictor).to_textfiles(f"{out}/*.jsonl", last_endline=True)
