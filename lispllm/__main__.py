"""The `lispllm` command, and `python -m lispllm`."""

import sys


def main() -> int:
    try:
        from lispllm import cli
    except KeyboardInterrupt:
        return 130
    return cli.main()


if __name__ == "__main__":
    sys.exit(main())
