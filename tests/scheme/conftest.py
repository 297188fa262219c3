import pytest

from lispllm.scheme import Interpreter, LispError


class Session(Interpreter):
    """An interpreter that keeps what it prints, and answers in text."""

    def __init__(self):
        self.printed = []
        super().__init__(self.printed.append, self.printed.append)

    def __call__(self, text, filename="test.lisp", **options):
        return self.write(self.eval(text, filename, **options))

    def failure(self, text, filename="test.lisp"):
        with pytest.raises(LispError) as caught:
            self.eval(text, filename)
        return caught.value


@pytest.fixture
def lisp():
    return Session()


@pytest.fixture
def other():
    return Session()


@pytest.fixture(scope="module")
def shared():
    return Session()
