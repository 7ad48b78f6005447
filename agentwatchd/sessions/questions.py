"""Whether an agent stopped to ask something."""


def ends_on_question(text: str) -> bool:
    """Whether an agent's last words ask something: a question mark ends a sentence of its closing passage."""
    paragraphs = [part for part in text[-2000:].split("```")[-1].strip().split("\n\n") if part.strip()]
    while len(paragraphs) > 1 and _is_list(paragraphs[-1]):  # The options that follow a question.
        paragraphs.pop()
    words = paragraphs[-1].split() if paragraphs else []
    return any(word.rstrip("*_\"')]”’").endswith("?") or "？" in word or "؟" in word for word in words)


def _is_list(paragraph: str) -> bool:
    marker = paragraph.split()[0]
    return "?" not in paragraph and (marker in "-*•" or (marker[-1] in ".)" and len(marker) <= 3))
