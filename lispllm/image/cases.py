"""Cases: a prompt, the token that should follow it and one that should not. And files of them."""

from __future__ import annotations

import csv
import io
import json
import unicodedata
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lispllm.checkpoints import CheckpointError
from lispllm.scheme import (
    LispError,
    MutableString,
    builtin,
    from_lisp_list,
    is_list,
    read_source,
    to_lisp_list,
)
from lispllm.views import show_token

from .checks import check_ids

if TYPE_CHECKING:
    from .image import Image

COLUMNS = ("prompt", "right", "wrong")
MAX_TITLE_ROWS = 20  # how far down a header is looked for

Rows = Iterator[tuple[str, list[str]]]  # where each case is in its file, and its three cells


def _columns(names: list[str], where: str) -> list[int] | None:
    """Where the three columns are, if this is a header."""
    names = [name.strip().casefold() for name in names]
    if not set(COLUMNS) <= set(names):
        return None
    if twice := [column for column in COLUMNS if names.count(column) > 1]:
        raise LispError(f"{where}: there are two columns named {twice[0]}")
    return [names.index(column) for column in COLUMNS]


def _table(text: str, path: str) -> Rows | None:
    """The cases under a header, whose separator is that of the whole file."""
    start = 0
    for number, line in enumerate(islice(io.StringIO(text), MAX_TITLE_ROWS), 1):
        start += len(line)
        for separator in ",;\t|":
            header = [cell.strip().strip('"') for cell in line.split(separator)]
            if _columns(header, f"{path}, row {number}"):
                header = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                return _table_rows(text[start:], separator, header, path, number)
    return None


def _table_rows(body: str, separator: str, header: list[str], path: str, number: int) -> Rows:
    columns = _columns(header, path) or []
    rows = csv.reader(io.StringIO(body), delimiter=separator, strict=True)
    if separator == "\t" and not _parses(body):  # many TSV files quote nothing
        rows = csv.reader(io.StringIO(body), delimiter=separator, quoting=csv.QUOTE_NONE)
    try:
        for cells in rows:
            number += 1
            where = f"{path}, row {number}"
            if not "".join(cells).strip() or _columns(cells, where) == columns:
                continue
            if "".join(cells[len(header) :]).strip():
                raise LispError(
                    f"{where}: there are more cells than the header has. "
                    f"Put a prompt that holds {separator!r} in double quotes"
                )
            yield where, [cells[i] if i < len(cells) else "" for i in columns]
    except csv.Error as error:
        raise LispError(f"{path}, row {number + 1}: check its double quotes ({error})") from None


def _parses(body: str) -> bool:
    try:
        return all(True for _ in csv.reader(io.StringIO(body), delimiter="\t", strict=True))
    except csv.Error:
        return False


def _json_rows(text: str, path: str) -> Rows:
    for number, line in enumerate(text.split("\n"), 1):
        where = f"{path}, line {number}"
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        columns = _columns(list(record), where) if isinstance(record, dict) else None
        if not columns:
            example = '{"prompt": "...", "right": " a", "wrong": " b"}'
            raise LispError(f"{where}: each line must be one JSON object, like {example}")
        cells = [list(record.values())[i] for i in columns]
        if not all(isinstance(cell, str) for cell in cells):
            raise LispError(f"{where}: prompt, right and wrong must be strings, in double quotes")
        yield where, cells


def case_rows(text: str, path: str) -> Rows | None:
    """The cases in a file's text, or None if it is plain text."""
    suffix, opening = Path(path).suffix.lower(), text.lstrip().partition("\n")[0].casefold()
    if suffix in (".jsonl", ".ndjson", ".json") or (opening[:1] == "{" and '"prompt"' in opening):
        return _json_rows(text, path)
    rows = _table(text, path)
    if rows is None and suffix in (".csv", ".tsv"):
        raise LispError(f"{path} needs a header row that names the columns prompt, right and wrong")
    return rows


class Cases:
    def __init__(self, image: Image) -> None:
        self.image, self.lisp = image, image.lisp

    def pieces(self, text: str) -> list[int]:
        try:
            return self.image.model.tokenizer.encode(text)
        except CheckpointError:  # a character that the model lacks
            return []

    def prompt(self, prompt: Any) -> list[int]:
        if not isinstance(prompt, str) and not (
            is_list(prompt) and all(type(token) is int for token in from_lisp_list(prompt))
        ):
            written = self.lisp.write(prompt, limit=80)
            raise LispError(f"a prompt is a string or a list of tokens, not {written}")
        tokens = self.image.prompt_tokens(prompt if type(prompt) is str else from_lisp_list(prompt))
        if len(tokens) > (context := self.image.model.config["context"]):
            raise LispError(f"the prompt has {len(tokens):,} tokens; the context is {context:,}")
        return tokens

    def answer(self, answer: Any, prompt: Any) -> int:
        tokenizer = self.image.model.tokenizer
        if type(answer) is int:
            check_ids([answer], self.image.model.config["vocab"])
            return answer
        written = self.lisp.write(answer, limit=80)
        if not isinstance(answer, str):
            raise LispError(f"an answer is a string or a token, not {written}")
        if isinstance(prompt, str) and prompt.endswith(" ") and len(self.pieces(" a")) == 1:
            raise LispError(
                f"the prompt ends in a space: {self.lisp.write(prompt[-40:])}. This model's words "
                "begin with their space, so move it to the answers, or give token ids in Lisp"
            )
        if _needs_space(prompt, answer) and len(self.pieces(" " + answer)) == 1:
            raise LispError(
                f"{written} would be joined to the end of {self.lisp.write(prompt[-40:])}. Write "
                f'" {answer}", with its space; or if you mean it, give the token id in Lisp'
            )
        tokens = tokenizer.encode(answer)
        if len(tokens) != 1:
            pieces = " ".join(show_token(tokenizer.token_bytes(token)) for token in tokens[:20])
            fault = f"is {len(tokens)} tokens: {pieces}" if tokens else "is empty"
            raise LispError(f"an answer must be one token, but {written} {fault}")
        return tokens[0]

    def checked(self, cells: list[Any], where: str) -> Any:
        prompt, *answers = [str(c) if isinstance(c, MutableString) else c for c in cells]
        try:
            tokens = to_lisp_list(self.prompt(prompt))
            return to_lisp_list([tokens, *(self.answer(answer, prompt) for answer in answers)])
        except (LispError, CheckpointError) as error:
            raise LispError(f"{where}: {error}") from None

    @builtin()
    def context_tokens(self, prompt: Any) -> Any:
        """Like prompt-tokens, but an error if they do not fit the model's context."""
        return to_lisp_list(self.prompt(str(prompt) if type(prompt) is MutableString else prompt))

    @builtin()
    def encode_cases(self, cases: list[Any]) -> Any:
        """Check a list of (prompt right wrong), and give each as (tokens right-id wrong-id)."""
        if not cases or not all(is_list(c) and len(from_lisp_list(c)) == 3 for c in cases):
            raise LispError(
                'expected a list of cases, like \'(("The sky is" " blue" " red")), '
                f"but got {self.lisp.write(to_lisp_list(cases), limit=120)}"
            )
        numbered = enumerate(map(from_lisp_list, cases), 1)
        return to_lisp_list([self.checked(cells, f"case {n}") for n, cells in numbered])

    @builtin(privileged=True)
    def read_sweep_file(self, path: str) -> Any:
        """The cases of a CSV, TSV or JSON Lines file, or the text of any other."""
        text = unicodedata.normalize("NFC", read_source(path))  # é has two spellings, and one look
        if (hard := text.find("\xa0")) >= 0:
            line = text.count("\n", 0, hard) + 1
            self.lisp.error(f"; {path}, line {line}: a no-break space is not a space to a model\n")
        rows = case_rows(text, path)
        if rows is None:
            text = text.rstrip("\n")  # whether an editor ends the file with one is no matter
            if not text:
                raise LispError(f"{path} is empty")
            return text
        cases = []
        for where, cells in rows:
            if not cells[0]:
                raise LispError(f"{where}: the prompt is empty")
            self.checked(cells, where)
            cases.append(to_lisp_list(cells))
        if not cases:
            raise LispError(f"{path} has no cases")
        return to_lisp_list(cases)

    @builtin("%check-csv-destination", privileged=True)
    def check_destination(self, path: str) -> None:
        """Refuse, before a long sweep, a place where its results cannot or should not go."""
        target = Path(path)
        if target.suffix.lower() != ".csv" or target.is_dir() or not target.parent.is_dir():
            raise LispError(f"cannot write {path}: name a .csv file, in a folder that exists")
        if target.exists() and (text := read_source(path)) and not text.startswith("layer \\ head"):
            raise LispError(f"{path} exists and is not an earlier sweep, so it is left alone")


def _needs_space(prompt: Any, answer: str) -> bool:
    """Whether writing would put a space between these. Digits run on: 17, then 45."""
    end, start = prompt[-1:] if isinstance(prompt, str) else "", answer[:1]
    if max(end, start) >= "\u0e00":  # from Thai on, many scripts put no space between words
        return False
    if start.isdigit():
        return end.isalpha()
    return start.isalpha() and (end.isalnum() or end in tuple(",.;:!?"))
