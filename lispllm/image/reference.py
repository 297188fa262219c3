"""Writes docs/reference.md from the help text of every name in the bundled image."""

import re
import sys

from .image import Image

_HEADING = """\
# Reference

Every name in an image, by where it is defined. `(help name)` gives the full text of each.
This page is made by `python -m lispllm.image.reference > docs/reference.md`.
"""


def reference(image: Image) -> str:
    def order(topic: str) -> tuple[bool, bool, str]:
        """The page, then the rest of the model's names, then the language."""
        return (
            all(d.name in image.lisp.standard for d in topics[topic]),
            topic != "model.lisp",
            topic,
        )

    topics = image.lisp.topics()
    lines = [_HEADING]
    for topic in sorted(topics, key=order):
        title = f"Scheme: {topic}" if order(topic)[0] else topic
        lines += [f"## {title}", "", "| Use | Meaning |", "| --- | --- |"]
        for definition in topics[topic]:
            summary = definition.summary.partition(" Try: ")[0]
            meaning = re.sub(r"([|*`<_\\])", r"\\\1", summary)
            lines.append(f"| `{definition.signature}` | {meaning} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    sys.stdout.buffer.write(reference(Image.open()).encode())
