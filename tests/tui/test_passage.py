import asyncio
import random

import numpy as np
from textual.app import App

from lispllm.tui.passage import Passage
from lispllm.tui.runs import Candidate, Draw, Run


def test_a_text_drawn_as_it_grows_looks_like_one_drawn_afresh():
    chance, run = random.Random(0), Run([0], ["A prompt"])

    def draw():
        piece = chance.choice([" word", "s", "\n", " 日本", " unbreakable"])
        return Draw(0, piece, 0, np.zeros(0), 0, [Candidate(0, chance.random() ** 4, 1)], (0, 0))

    async def main():
        app = App()
        async with app.run_test(size=(24, 30)) as pilot:
            await app.mount(passage := Passage())
            passage.styles.height = "100%"
            await pilot.pause(0)
            for step in range(12):
                run.draws += [draw() for _ in range(chance.randrange(1, 5))]
                run.done = step == 11
                passage.show(run, 8, None)
                await pilot.pause(0)
                grown = passage.render_lines(passage.size.region)
                passage.refresh()
                assert grown == passage.render_lines(passage.size.region)
            assert any(segment.style.italic for segment in grown[0])

    asyncio.run(main())
