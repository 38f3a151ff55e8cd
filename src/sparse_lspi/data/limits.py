"""The memory limit past which a job is refused before it starts."""

MEMORY_LIMIT = 8 * 2**30
"""The most bytes that any one array may take."""


def require_memory(n_bytes: float, what: str, advice: str) -> None:
    """Refuse `what` if it needs more than `MEMORY_LIMIT`, saying how much it would need."""
    if n_bytes > MEMORY_LIMIT:
        raise ValueError(
            f"{what} would need {n_bytes / 2**30:,.1f} GB of memory, past the limit of "
            f"{MEMORY_LIMIT / 2**30:.0f} GB; {advice}"
        )
