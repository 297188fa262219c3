"""Makes workbench.svg by using the workbench on the bundled model: python docs/screenshot.py"""

import asyncio
import os
import re
import tempfile
from pathlib import Path

from textual.pilot import Pilot

from lispllm import Image, LispError
from lispllm.tui.app import Workbench

TYPED = [
    r'(set! *prompt* "ROMEO:\nO my ")',
    "(set! ablated '((0 . 0) (0 . 1)))",
    "(head-sweep sweep-metric)",
]


async def settle(app: Workbench, pilot: Pilot[LispError]) -> None:
    for _ in range(3):  # an answer can lead a view to ask another question
        await pilot.pause(0.2)
        while app.session.pending or not app.session.evaluator.idle:
            await pilot.pause(0.05)


async def picture() -> str:
    app = Workbench(lambda model: Image.open())
    async with app.run_test(size=(196, 46)) as pilot:
        await settle(app, pilot)
        for source in TYPED:
            app.repl.input.put(source)
            await pilot.press("enter")
            await settle(app, pilot)
        editor = app.page.editor
        editor.move_cursor(editor.location_of(editor.text.index("weights (softmax")))
        app.page.action_next(1, 0)
        await settle(app, pilot)
        editor.scroll_to(y=editor.location_of(editor.text.index(";; One attention"))[0])
        await settle(app, pilot)
        return app.export_screenshot()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["LISPLLM_HOME"] = home
        svg = asyncio.run(picture())
    # The reader's own font, rather than one fetched from a third party.
    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.S)
    svg = svg.replace("Fira Code", "Menlo, 'DejaVu Sans Mono', Consolas")
    Path(__file__).with_name("workbench.svg").write_text(svg, encoding="utf-8")
