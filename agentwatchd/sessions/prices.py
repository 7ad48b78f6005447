"""What a model call costs, where its host does not say."""

from agentwatchd.sessions.observations import Usage


def estimate(usage: Usage) -> float | None:
    """In US dollars; None for a model with no known price."""
    from genai_prices import Usage as Tokens  # Slow and large, so only once a host reports usage.
    from genai_prices import calc_price

    tokens = Tokens(
        input_tokens=usage.input + usage.cache_read + usage.cache_write,
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
    )
    try:
        return float(calc_price(tokens, usage.model).total_price)
    except LookupError:
        return None
