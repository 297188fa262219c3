from lispllm.tui.pane import View


class TrainView(View):
    def __init__(self):
        super().__init__(id="train")
