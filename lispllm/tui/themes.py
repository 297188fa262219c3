"""The workbench's own two themes. Textual's others work too, from the command palette."""

from textual.theme import Theme

DARK = Theme(
    name="lispllm-dark",
    primary="#4a90d9",
    accent="#f0a050",
    foreground="#dde1e8",
    background="#161920",
    surface="#1c2029",
    panel="#2a303d",
    dark=True,
)
LIGHT = Theme(
    name="lispllm-light",
    primary="#2468b8",
    accent="#c05a10",
    foreground="#20242c",
    background="#fcfcfd",
    surface="#f3f4f7",
    panel="#dfe3ea",
    dark=False,
)
