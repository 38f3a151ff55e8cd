"""Results as the rows of a Markdown table."""


def show(*cells, rule=False):
    texts = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("\n" * rule + "| " + " | ".join(texts) + " |", flush=True)
    if rule:
        print("|---" * len(cells) + "|")
