"""Try a model's vectors on this machine: python -m reference.check_vectors MODEL.onnx VECTORS.json

It needs no more than the least install, so it runs on the device itself.
"""

import json
import platform
import sys
from pathlib import Path

from runtime import Predictor, Trip


def check(model: str, vectors_file: str) -> list[str]:
    """What is beyond the vectors' tolerances, one trip at a time or in a batch."""
    vectors = json.loads(Path(vectors_file).read_text("utf-8"))
    predictor, cases = Predictor(model), vectors["cases"]
    if predictor.info.id != vectors["model_id"]:
        return [f"the vectors are for model {vectors['model_id']}, not {predictor.info.id}"]
    trips, misses = [Trip(**case["trip"]) for case in cases], []
    answers = [*map(predictor.predict, trips), *predictor.predict_batch(trips)]
    for case, answer in zip(cases * 2, answers, strict=True):
        for field, expected in case["answer"].items():
            found = getattr(answer, field)
            if isinstance(found, float) and expected is not None:
                is_close = abs(found - expected) <= vectors["tolerances"][field]
            else:
                is_close = found == expected
            if not is_close:
                misses.append(f"{case['name']}: {field} is {found}, not {expected}")
    print(f"{len(cases)} cases on {platform.machine()}: {len(misses)} figures are off")
    return misses


if __name__ == "__main__":
    sys.exit(__doc__ if len(sys.argv) != 3 else "\n".join(check(*sys.argv[1:])) or 0)
