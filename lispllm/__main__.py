"""`python -m lispllm`."""

import sys

from lispllm.cli import main

sys.exit(main())
