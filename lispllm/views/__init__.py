"""Values as pictures, drawn once for the line REPL, the workbench and notebooks.

A picture holds numpy arrays and labels, and nothing of Lisp. A label given as `bytes` is a token,
and is shown with its spaces, newlines and partial characters made visible.
"""

from lispllm.views.charts import Bars, Curve
from lispllm.views.heatmap import HeatMap, TensorSummary
from lispllm.views.picture import Group, Picture, Table
from lispllm.views.text import Label, safe, show_number, show_shape, show_token
from lispllm.views.tokens import TokenStrip

__all__ = [
    "Bars",
    "Curve",
    "Group",
    "HeatMap",
    "Label",
    "Picture",
    "Table",
    "TensorSummary",
    "TokenStrip",
    "safe",
    "show_number",
    "show_shape",
    "show_token",
]
