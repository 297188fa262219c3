import asyncio
import gc

import pytest

from lispllm.image import Image
from lispllm.tui.app import Workbench


class User:
    """Someone at the workbench, who waits for it to settle after each thing that they do."""

    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    async def until(self, condition):
        async with asyncio.timeout(60):
            while not condition():
                assert not self.app._exception
                await asyncio.sleep(0.005)

    async def settle(self):
        session, quiet = self.app.session, 0
        while quiet < 3:  # a message can start a job, and its answer another message
            await self.until(lambda: session.evaluator.idle and not session.pending)
            await self.pilot.pause(0)
            nodes = [self.app, *self.app.screen.walk_children(with_self=True)]
            busy = any(n.message_queue_size or getattr(n, "_layout_required", 0) for n in nodes)
            quiet = 0 if busy or not session.evaluator.idle else quiet + 1

    async def press(self, *keys):
        for key in keys:
            self.app.simulate_key(key)
            await self.pilot.pause(0)
            await self.settle()

    async def submit(self, source):
        self.app.repl.input.put(source)
        self.app.repl.input.action_enter()
        await self.pilot.pause(0)

    async def enter(self, source):
        await self.submit(source)
        await self.settle()

    async def click(self, widget, offset=(1, 0)):
        await self.pilot.click(widget, offset)
        await self.settle()

    async def click_on(self, words):
        y, line = next((y, x) for y, x in enumerate(self.screen.split("\n")) if words in x)
        await self.click(None, (line.index(words), y))

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    @property
    def transcript(self):
        return self.app.repl.transcript.text

    @property
    def tokens(self):
        return [draw.token for draw in self.app.writer.live.draws]


@pytest.fixture(scope="session")
def tiny(make_checkpoint):
    return str(make_checkpoint())


@pytest.fixture
def workbench(tiny):
    """Runs an async scenario, given a User, in a workbench that writes a dozen tokens."""

    def run(scenario, size=(100, 36), model=tiny, source=None):
        def open_image(name):
            image = Image.open(name, source)
            image.eval("(define *length* 12)")
            return image

        async def main():
            app = Workbench(open_image, model, source)
            async with app.run_test(size=size) as pilot:
                user = User(pilot)
                await user.settle()
                await scenario(user)
            return app

        return asyncio.run(main())

    thresholds = gc.get_threshold()
    gc.set_threshold(50_000)  # as lispllm.tui.run does
    yield run
    gc.set_threshold(*thresholds)
