from lispllm.tui.pane import View


class EmbeddingView(View):
    def __init__(self):
        super().__init__(id="embed")
