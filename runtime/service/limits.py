"""What one request may hold. The library itself limits the cabs and the jobs."""

MAX_BODY_BYTES = 32 << 20
MAX_BATCH = 100_000  # Events or trips.
MAX_ID_CHARACTERS = 256
