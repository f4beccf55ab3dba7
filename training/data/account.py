"""How the files were read, and what became of every trip in them."""

from runtime.files.reader import Reader

from .dataset import Dataset


def account_of(reader: Reader, data: Dataset) -> str:
    lines = [
        f"{source}: " + ", ".join(f"{field} = {column!r}" for field, column in mapping.items())
        for source, mapping in reader.mappings.items()
    ]
    longitude, latitude = data.city.origin
    timed = any(part.times is not None for part in data.training)
    lines += [
        f"the city is at longitude {longitude}, latitude {latitude}; fixes are "
        f"{'' if timed else 'taken to be '}{data.city.interval_s:g} s apart",
        f"{len(data):>11,} trips kept for training",
        f"{len(data.validation):>11,} held out for validation, uncleaned",
    ]
    if data.holdout is not None:
        lines.append(f"{len(data.holdout):>11,} of the last days kept out to score on, uncleaned")
    lines += [f"{count:>11,} dropped: {reason}" for reason, count in data.dropped.most_common()]
    return "\n".join(lines)
