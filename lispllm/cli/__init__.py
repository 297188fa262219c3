"""The `lispllm` command: its arguments, and its exit status."""

import re
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence

from lispllm.scheme import Exit, Interrupted, LispError

from . import commands
from .terminal import Terminal

_DEFAULTS = {
    "model": None,
    "source": None,
    "seed": None,
    "bos": False,
    "plain": False,
    "trust": False,
}


def _count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise ArgumentTypeError(f"expected a whole number from 0 up, not {text!r}")
    return int(text)


def _heads(text: str) -> list[tuple[int, int]]:
    heads = [re.fullmatch(r"([0-9]+)\.([0-9]+)", part.strip()) for part in text.split(",")]
    if not all(heads):
        raise ArgumentTypeError(f"expected layer.head pairs such as 9.9,10.0, not {text!r}")
    return [(int(head[1]), int(head[2])) for head in heads if head]


def _common_options() -> ArgumentParser:
    # With no defaults of their own, these mean the same before and after the command's name.
    common = ArgumentParser(add_help=False, argument_default=SUPPRESS)
    option = common.add_argument_group("the model").add_argument
    option(
        "--model",
        metavar="M",
        help="shakespeare (bundled, the default), gpt2, distilgpt2, a Hugging Face id, "
        "a checkpoint folder or an image file",
    )
    option("--source", metavar="FILE", help="model source to load in place of model.lisp")
    option("--seed", metavar="N", type=_count, help="the same seed gives the same text")
    option("--bos", action="store_true", help="put the model's start token before prompts")
    option("--plain", action="store_true", help="run each tensor operation as it is written")
    option("--trust", action="store_true", help="let an image's code reach files, Hy and Python")
    return common


def parser() -> ArgumentParser:
    common = _common_options()
    top = ArgumentParser(
        prog="lispllm",
        description="A whole GPT on one page of Scheme. With no command, opens the workbench, "
        "or with no terminal evaluates standard input.",
        parents=[common],
        allow_abbrev=False,
    )
    top.add_argument("--version", action="store_true", help="show the version and exit")
    top.set_defaults(command=commands.workbench)
    subcommands = top.add_subparsers(title="commands", metavar="COMMAND")

    def command(
        name: str, run: Callable[[Namespace, Terminal], int | None]
    ) -> Callable[..., object]:
        sub = subcommands.add_parser(
            name, help=run.__doc__, description=run.__doc__, parents=[common], allow_abbrev=False
        )
        sub.set_defaults(command=run)
        return sub.add_argument

    option = command("repl", commands.repl)
    option("--hy", action="store_true", help="speak Hy, with the image at hand")

    option = command("eval", commands.evaluate)
    option("text", metavar="TEXT")

    option = command("run", commands.run)
    option("file", metavar="FILE")

    option = command("generate", commands.generate)
    option("prompt", metavar="PROMPT")
    option("-n", type=_count, default=100, help="the most tokens to write (default: 100)")
    option("--temperature", metavar="T", type=float, help="0 always takes the likeliest token")
    option("--top-k", metavar="K", type=int, help="draw from the K likeliest tokens")
    option("--top-p", metavar="P", type=float, help="draw from the likeliest that add up to P")
    option("--ablate", metavar="HEADS", type=_heads, action="extend", help="such as 9.9,10.0")

    option = command("sweep", commands.sweep)
    option("file", metavar="FILE", help="text, or CSV, TSV or JSON Lines of prompt, right, wrong")
    option("--csv", metavar="OUT", help="also write every head's value to this file")

    option = command("train", commands.train)
    option("corpus", metavar="CORPUS", help="a text file, or shakespeare or names")
    option("--out", metavar="FILE", required=True, help="the image to save")
    option(
        "--recipe", metavar="NAME", help="quick (default), shakespeare, microgpt, compact or a file"
    )
    option("--steps", metavar="N", type=_count, help="in place of the recipe's number")
    option("--resume", action="store_true", help="finish the stopped run that --out holds")
    option("--keep-ablated", action="store_true", help="train with the image's heads ablated")

    option = command("page", commands.page)
    option("file", metavar="FILE", nargs="?", default="model.lisp", help="default: model.lisp")
    return top


def main(arguments: Sequence[str] | None = None) -> int:
    """0 on success, 1 for an error in the program or data, 2 for wrong usage, 130 for Ctrl+C."""
    terminal = Terminal()
    options = Namespace(**_DEFAULTS | vars(parser().parse_args(arguments)))
    try:
        return (commands.version if options.version else options.command)(options, terminal) or 0
    except Exit as leaving:
        return leaving.status
    except (Interrupted, KeyboardInterrupt):
        terminal.report("interrupted")
        return 130
    except LispError as error:
        terminal.report(error)
        return 1
    except MemoryError:
        terminal.report("out of memory")
        return 1
    finally:
        terminal.end_progress()
